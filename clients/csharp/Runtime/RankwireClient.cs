#nullable enable

using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text.RegularExpressions;
using System.Threading;
using System.Threading.Tasks;
using Newtonsoft.Json.Linq;

namespace Rankwire
{
    /// <summary>
    /// One connection to a Rankwire server, opened on first use and kept up until it is disposed. Any
    /// thread may use it. Calls take effect on each board in the order in which they were made. What can
    /// be retried is retried until the timeout, also across reconnections. No write applies twice.
    /// </summary>
    public sealed partial class RankwireClient : IDisposable, IAsyncDisposable
    {
        static readonly TimeSpan SavingPatience = TimeSpan.FromSeconds(2);

        readonly RankwireOptions _options;
        readonly Connection _connection;
        readonly Signal<IReadOnlyList<PendingWrite>> _pending;
        readonly TaskCompletionSource<bool> _closed;

        /// <param name="url">Such as "https://ranks.example", with a path if it is behind a proxy.</param>
        /// <param name="token">A player's token, or an API key on a game server. With none, you are a spectator.</param>
        public RankwireClient(string url, string? token = null, RankwireOptions? options = null)
            : this(url, options, mayBePlayer: Owners.PlayerOf(token) != null, isGuest: false, (_, _) => new Credentials(token)) { }

        /// <param name="getToken">
        /// Gives a fresh token. It is called for every connection and before each token expires, on the
        /// synchronization context that makes the client.
        /// </param>
        public RankwireClient(string url, Func<Task<string>> getToken, RankwireOptions? options = null)
            : this(url, options, mayBePlayer: true, isGuest: false, (client, _) =>
                new TokenCallback(getToken, client.Mailbox, client._options)) { }

        RankwireClient(string url, RankwireOptions? options, bool mayBePlayer, bool isGuest, Func<RankwireClient, string, Credentials> makeCredentials)
        {
            var address = WebSocketUrl(url);
            _options = (options ?? new RankwireOptions()).Checked();
            Mailbox = new Mailbox(_options.Scheduler, _options.Log);
            Events = new Mailbox(_options.Scheduler, _options.Log);
            _closed = Mailbox.NewPromise<bool>();
            _pending = new Signal<IReadOnlyList<PendingWrite>>(Events, Array.Empty<PendingWrite>());

            var owners = new Owners(_options.OutboxOwner, isGuest, takesKeys: _options.Storage != null);
            if (mayBePlayer) _options.Storage ??= Platform.Storage ?? (isGuest ? UserFolder() : null);
            var place = $"{_options.Tenant ?? "default"} {address.Authority}{address.AbsolutePath}";
            _connection = new Connection(Mailbox, Events, address, _options, makeCredentials(this, place), queue =>
                _options is { Outbox: true, Storage: not null }
                    ? new Outbox(Mailbox, queue, _options, $"rankwire.outbox {place}", owners, _pending, Events.CaptureContext())
                    : null);
            Mailbox.Post(_connection.ResumeOutbox);
        }

        /// <summary>Signs in as a guest, who stays the same player for as long as the device keeps their token.</summary>
        /// <param name="name">The name on their entries. If it is null, it stays as it was.</param>
        public static RankwireClient Guest(string url, string? name = null, RankwireOptions? options = null) =>
            new(url, options, mayBePlayer: true, isGuest: true, (client, place) =>
                new GuestCredentials(name, client._options, $"rankwire.guest {place}", client.Mailbox));

        /// <summary>A handler runs on the synchronization context that added it.</summary>
        public event Action<ConnectionStatus> StatusChanged
        {
            add => _connection.Status.Add(value);
            remove => _connection.Status.Remove(value);
        }

        /// <summary>A new handler also gets the present list.</summary>
        public event Action<IReadOnlyList<PendingWrite>> PendingChanged
        {
            add => _pending.Add(value, replays: true);
            remove => _pending.Remove(value);
        }

        public ConnectionStatus Status => _connection.Status.Value;

        /// <summary>It is null until the client has connected, and lasts through reconnections.</summary>
        public Identity? Identity => _connection.Identity;

        /// <summary>The writes that the outbox has saved and that have no answer yet, oldest first.</summary>
        public IReadOnlyList<PendingWrite> Pending => _pending.Value;

        /// <summary>The time on the server, whatever the device's clock says. It is null until the client has connected.</summary>
        public DateTimeOffset? ServerTime =>
            _connection.Clock is { } clock ? DateTimeOffset.FromUnixTimeMilliseconds(clock.LatestMs) : null;

        internal Mailbox Mailbox { get; }

        /// <summary>Runs the game's handlers that have no synchronization context.</summary>
        internal Mailbox Events { get; }

        bool IsClosed => Status == ConnectionStatus.Closed;

        /// <summary>Connects now, and throws if that fails. Otherwise the first call connects.</summary>
        public Task ConnectAsync(CancellationToken cancellationToken = default) =>
            Run(cancellationToken, _ => true, reply =>
            {
                _connection.Connect(reply);
                return null;
            });

        /// <summary>Sends any op by its name, such as one that is newer than this client.</summary>
        public Task<JObject> CallAsync(string op, JObject? fields = null, CancellationToken cancellationToken = default) =>
            Call(op, () => Untyped(op, fields), answer => (JObject)answer, cancellationToken);

        /// <summary>Watches any read by its name.</summary>
        public LiveView<JObject> Watch(string op, JObject? fields = null) => Watch(op, Untyped(op, fields), data => (JObject)data);

        /// <summary>
        /// Ends all views. Calls that are still waiting fail, but the outbox keeps their writes. So that a
        /// game may quit right afterwards, this waits up to two seconds for those to be saved.
        /// </summary>
        public void Dispose()
        {
            var closing = DisposeAsync().AsTask();
            if (Mailbox.HasThreads && _connection.Outbox != null) closing.Wait(SavingPatience);
        }

        /// <summary>Like <see cref="Dispose"/>, but it waits for the outbox without blocking.</summary>
        public ValueTask DisposeAsync()
        {
            Mailbox.Post(() =>
            {
                if (!IsClosed) _connection.Close(() => _closed.SetResult(true));
            });
            return new ValueTask(_closed.Task);
        }

        internal void Start(Watch watch)
        {
            if (IsClosed)
            {
                watch.OnEnd(Disposed());
                return;
            }
            _connection.Watches.Start(watch);
            _connection.Start();
        }

        internal void Stop(Watch watch) => _connection.Watches.Stop(watch);

        Task<T> Call<T>(string op, Fields fields, Func<JToken, T> read, CancellationToken cancellationToken) =>
            Call(op, fields.ToJson, read, cancellationToken);

        Task<T> Call<T>(string op, Func<JObject> getFields, Func<JToken, T> read, CancellationToken cancellationToken)
        {
            Request request;
            var (writes, id) = (!Unnumbered.Contains(op), "");
            try
            {
                var message = Request.Message(op, getFields());
                if (writes && _connection.Outbox != null) id = Request.RandomId();
                if (id != "" && message.Get("key") == null) message["key"] = id;
                request = new Request(message, writes);
            }
            catch (RankwireException error)
            {
                return Task.FromException<T>(error);
            }
            return Run(cancellationToken, read, reply => _connection.Call(request, id, reply));
        }

        LiveView<T> Watch<T>(string op, Fields fields, Func<JToken, T> read) where T : class => Watch(op, fields.ToJson(), read);

        LiveView<T> Watch<T>(string op, JObject fields, Func<JToken, T> read) where T : class
        {
            (fields["to"], fields["diff"]) = (op, true);
            return new LiveView<T>(this, new Request(Request.Message("subscribe", fields)), read);
        }

        /// <summary>Begins some work in the mailbox, and waits for its reply, the timeout or cancellation.</summary>
        Task<T> Run<T>(CancellationToken cancellationToken, Func<JToken, T> read, Func<Reply, ICall?> begin)
        {
            if (cancellationToken.IsCancellationRequested) return Task.FromCanceled<T>(cancellationToken);
            var promise = Mailbox.NewPromise<T>();
            ICall? call = null;
            IDisposable? timer = null;
            CancellationTokenRegistration registration = default;
            Mailbox.Post(() =>
            {
                if (IsClosed)
                {
                    promise.SetException(Disposed());
                    return;
                }
                timer = Mailbox.After(_options.Timeout, () => End(null, GiveUp()));
                registration = cancellationToken.Register(() => Mailbox.Post(Cancel));
                call = begin(End);
            });
            return promise.Task;

            RankwireException GiveUp()
            {
                var silence = new RankwireException("unavailable", FormattableString.Invariant($"no answer in {_options.Timeout.TotalSeconds} s"));
                return call?.GiveUp(silence) ?? silence;
            }

            void Cancel()
            {
                if (promise.Task.IsCompleted) return;
                timer?.Dispose();
                GiveUp();
                promise.TrySetCanceled(cancellationToken);
            }

            void End(JToken? answer, RankwireException? error)
            {
                timer?.Dispose();
                registration.Dispose();
                try
                {
                    if (error == null) promise.TrySetResult(read(answer!));
                    else promise.TrySetException(error);
                }
                catch (Exception cause)
                {
                    promise.TrySetException(new RankwireException("internal", $"cannot read the answer ({cause.Message}); upgrade this client", cause) { Unsure = true });
                }
            }
        }

        static JObject Untyped(string op, JObject? fields)
        {
            var taken = Control.Contains(op) ? op : Envelope.FirstOrDefault(name => fields?[name] != null);
            if (taken != null) throw new RankwireException("bad_request", $"the client sends `{taken}` itself; leave it out");
            return (JObject?)fields?.DeepClone() ?? new JObject();
        }

        static Uri WebSocketUrl(string url)
        {
            if (!Uri.TryCreate(url?.Trim(), UriKind.Absolute, out var given) || given.Scheme is not ("http" or "https" or "ws" or "wss"))
            {
                throw new RankwireException("bad_request", $"\"{url}\" is not a URL such as http://127.0.0.1:7400");
            }
            var path = Regex.Replace(given.AbsolutePath, "(/ws)?/*$", "");
            return new Uri($"{(given.Scheme is "https" or "wss" ? "wss" : "ws")}://{given.Authority}{path}/ws{given.Query}");
        }

        static IStorage UserFolder()
        {
            var home = Environment.GetFolderPath(Environment.SpecialFolder.LocalApplicationData, Environment.SpecialFolderOption.DoNotVerify);
            if (home == "") throw new RankwireException("bad_request", "there is no folder to keep a guest in; set RankwireOptions.Storage");
            return new FolderStorage(Path.Combine(home, "Rankwire"));
        }

        static RankwireException Disposed() => new("bad_request", "this client has been disposed; make a new one");
    }
}
