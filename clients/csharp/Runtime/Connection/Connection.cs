#nullable enable

using System;
using System.Collections.Generic;
using System.Diagnostics;
using Newtonsoft.Json.Linq;

namespace Rankwire
{
    /// <summary>Keeps a link up: connects, backs off, renews the token, and moves messages to and fro.</summary>
    internal sealed class Connection : Link.IOwner
    {
        const double RenewAt = 0.75; // of a token's remaining life
        static readonly TimeSpan Steady = TimeSpan.FromSeconds(5); // a link that lasts this long ends a run of failures

        readonly Mailbox _mailbox;
        readonly Uri _url;
        readonly RankwireOptions _options;
        readonly Credentials _credentials;
        readonly RequestQueue _queue;
        readonly string _clientId = Request.RandomId();
        readonly List<Reply> _waiters = new();
        Link? _link;
        string? _token; // for the link that is opening
        string? _writer;
        Terms? _terms; // while the link is ready for requests
        Stopwatch? _sinceWelcome; // null if there has been none since `Start`
        IDisposable? _timer; // for the next attempt or renewal
        int _epoch; // rises whenever a link is dropped, so that work begun for it can tell
        int _failures;
        bool _isFlushDue;

        public Connection(Mailbox mailbox, Mailbox events, Uri url, RankwireOptions options, Credentials credentials, Func<RequestQueue, Outbox?> makeOutbox)
        {
            (_mailbox, _url, _options, _credentials) = (mailbox, url, options, credentials);
            _queue = new RequestQueue(mailbox, FlushSoon);
            Watches = new Watches(_queue);
            Outbox = makeOutbox(_queue);
            Status = new Signal<ConnectionStatus>(events, ConnectionStatus.Idle);
        }

        public Watches Watches { get; }

        public Outbox? Outbox { get; }

        public Signal<ConnectionStatus> Status { get; }

        public Identity? Identity { get; private set; }

        public ServerClock? Clock { get; private set; }

        /// <summary>Loads the outbox before any link, and connects if an earlier run has left writes there.</summary>
        public void ResumeOutbox()
        {
            if (_options.OutboxOwner != null || _credentials.CanPeek) Outbox?.Load(_credentials.Peek, Start);
        }

        public ICall Call(Request request, string id, Reply reply)
        {
            Start();
            return Outbox?.Add(request, id, reply) ?? _queue.Add(request, reply);
        }

        /// <summary>Replies when the attempt that is under way has ended, or the next one.</summary>
        public void Connect(Reply reply)
        {
            if (_terms != null) reply(null, null);
            else _waiters.Add(reply);
            Start();
        }

        public void Start()
        {
            if (Status.Value != ConnectionStatus.Idle) return;
            (_failures, _sinceWelcome) = (0, null);
            Status.Set(ConnectionStatus.Connecting);
            _timer = _mailbox.After(TimeSpan.Zero, Attempt);
        }

        public void Close(Action then)
        {
            var error = new RankwireException("unavailable", "the client was disposed") { Retry = false };
            Drop(error);
            Identity = null;
            Status.Set(ConnectionStatus.Closed);
            _queue.FailAll(error);
            Watches.EndAll(null);
            if (Outbox == null) then();
            else Outbox.Close(error, then);
        }

        void Attempt()
        {
            if (_credentials.NeedsLink) Open(null);
            else WithToken(Open, Recover); // first, so that the outbox learns its owner while offline
        }

        void Open(string? token)
        {
            _token = token;
            try
            {
                _link = new Link(_mailbox, _url, _options, this);
            }
            catch (Exception cause)
            {
                Recover(new RankwireException("bad_request", $"cannot connect to {_url}: {cause.Message}", cause));
            }
        }

        void Link.IOwner.OnOpen()
        {
            if (_credentials.NeedsLink) WithToken(token => Greet(token, Recover), Recover);
            else Greet(_token, Recover);
        }

        void WithToken(Action<string?> then, Action<RankwireException> onError)
        {
            var epoch = _epoch;
            _credentials.Get(_link, (token, error) =>
            {
                if (epoch != _epoch) return;
                if (error == null && Outbox?.Identify(token) == false) error = SomeoneElse();
                if (error == null) then(token);
                else onError(error);
            });
        }

        void Greet(string? token, Action<RankwireException> onError)
        {
            var hello = Request.Of("hello", new Fields { { "token", token }, { "tenant", _options.Tenant }, { "client", _clientId }, { "waiting", true } });
            _link!.Ask(hello, (welcome, error) =>
            {
                if (error == null) Accept(hello, welcome!);
                else onError(error);
            });
        }

        void Accept(Request hello, JToken welcome)
        {
            var (terms, isRenewal) = (new Terms(welcome["terms"]!), _terms != null);
            if ((string?)welcome["role"] == "spectator" && Outbox?.HasOwner == true)
            {
                Recover(new RankwireException("unauthenticated", "this client's outbox has an owner; give it their token, or leave OutboxOwner out"));
                return;
            }
            if ((_writer ??= terms.Writer) != terms.Writer)
            {
                Recover(SomeoneElse());
                return;
            }
            (_terms, Clock, Identity) = (terms, terms.Clock, new Identity(welcome));
            _link!.KeepAlive(hello);
            Outbox?.Connected(terms);
            if (_credentials.Renews && terms.ExpiresInMs is long leftMs)
            {
                _timer = _mailbox.After(TimeSpan.FromMilliseconds(Math.Max(100, RenewAt * leftMs)), () => Renew(0));
            }
            if (isRenewal) return;
            _sinceWelcome = Stopwatch.StartNew();
            Watches.Connected();
            FlushSoon();
            Status.Set(ConnectionStatus.Connected);
            WakeWaiters(null);
        }

        /// <summary>If this never succeeds, the server closes the socket, and connecting asks again.</summary>
        void Renew(int failures)
        {
            WithToken(token => Greet(token, TryAgain), TryAgain);

            void TryAgain(RankwireException error) =>
                _timer = _mailbox.After(_queue.Backoff(failures, error), () => Renew(failures + 1));
        }

        void Link.IOwner.OnMessage(JToken message)
        {
            var error = message.Get("error") is { } problem ? RankwireException.Read(problem) : null;
            if ((string?)message["view"] is string view) Watches.Receive(view, message, error);
            else if ((long?)message["id"] is long id) _queue.Answer(id, message["ok"], error);
            else if ((int?)message["waiting"] is int waiting) _queue.NoteWaiting(waiting);
        }

        void Link.IOwner.OnLoss(RankwireException error) => Recover(error);

        /// <summary>Calls that are made together travel together.</summary>
        void FlushSoon()
        {
            if (_isFlushDue) return;
            _isFlushDue = true;
            _mailbox.Post(() =>
            {
                _isFlushDue = false;
                while (_terms != null && _queue.TakeFrame(_terms) is { Count: > 0 } frame) _link!.Send(frame);
            });
        }

        void Recover(RankwireException error)
        {
            var wasSteady = _terms != null && _sinceWelcome?.Elapsed > Steady;
            var isWanted = _sinceWelcome != null || !_queue.IsEmpty || !Watches.IsEmpty || Outbox?.IsEmpty == false;
            Drop(error);
            if (error.Retry && isWanted)
            {
                _failures = wasSteady ? 0 : _failures + 1;
                _timer = _mailbox.After(_queue.Backoff(_failures, error), Attempt);
                SetStatus(ConnectionStatus.Reconnecting);
                return;
            }
            // The same token would be refused again. A later call may try.
            Identity = null;
            SetStatus(ConnectionStatus.Idle);
            _queue.FailAll(error);
            Outbox?.FailAll(error);
            Watches.EndAll(error);
        }

        void Drop(RankwireException error)
        {
            _epoch++;
            _timer?.Dispose();
            _link?.Close();
            (_link, _terms) = (null, null);
            _queue.Disconnected(error);
            Outbox?.Disconnected(error);
            Watches.Disconnected();
            WakeWaiters(error);
        }

        void SetStatus(ConnectionStatus status)
        {
            if (status != Status.Value) Status.Set(status);
        }

        void WakeWaiters(RankwireException? error)
        {
            foreach (var waiter in _waiters) waiter(null, error?.For(writes: false, unsure: false));
            _waiters.Clear();
        }

        /// <summary>Writes that were made with the old token would count as new ones, or for the wrong player.</summary>
        static RankwireException SomeoneElse() => new("forbidden", "the new token is someone else's; use a new client");
    }
}
