#nullable enable

using System;
using System.Collections.Generic;
using System.Linq;
using Newtonsoft.Json.Linq;

namespace Rankwire
{
    /// <summary>
    /// Keeps writes on the device until they are answered. docs/offline.md gives the rules.
    ///
    /// All calls of the client pass through here, so that none overtakes a write that is being saved.
    /// Each connection gets them from the start, in order. A write has a `key`, so any number of clients
    /// may send it. Its `sent_at` is saved before it is sent from storage. With that, the server can refuse
    /// a repeat whose receipt has expired.
    /// </summary>
    internal sealed class Outbox
    {
        const int FreshMs = 5000; // a write this young needs no times, and the server's own is the most exact
        static readonly TimeSpan Recheck = TimeSpan.FromSeconds(10); // for what others have left, and for a storage that has failed

        readonly Mailbox _mailbox;
        readonly RequestQueue _queue;
        readonly RankwireOptions _options;
        readonly string _name;
        readonly Owners _owners;
        readonly Signal<IReadOnlyList<PendingWrite>> _pending;
        readonly Action<Action> _onGameContext;
        readonly LinkedList<Call> _queued = new();
        readonly LinkedList<Call> _waiting = new(); // these come after those in the queue
        readonly List<Call> _refused = new(); // their refusals must be saved before the game hears of them
        readonly HashSet<string> _telling = new(); // the ids of writes whose outcome is on its way to the game
        readonly HashSet<string> _ended = new(); // the ids of writes to delete
        readonly List<Action> _afterSync = new();
        Session? _session;
        Terms? _terms; // from the latest `hello`
        RankwireException? _lastError; // while it is known to be offline
        Exception? _failure; // why the last save failed
        IDisposable? _recheck;
        int _losses;
        bool _isPeeking;
        bool _isSyncing;
        bool _isSyncDue;
        bool _isClosed;

        public Outbox(
            Mailbox mailbox, RequestQueue queue, RankwireOptions options, string name, Owners owners,
            Signal<IReadOnlyList<PendingWrite>> pending, Action<Action> onGameContext) =>
            (_mailbox, _queue, _options, _name, _owners, _pending, _onGameContext) = (mailbox, queue, options, name, owners, pending, onGameContext);

        enum State { Unsaved, New, Saved } // a read is unsaved, like a write that saving has failed

        public bool IsEmpty => _queued.Count + _waiting.Count == 0;

        public bool HasOwner => _owners.Names?.Count > 0;

        IEnumerable<Call> Line => _queued.Concat(_waiting);

        /// <summary>Loads what an earlier run has left, before there is a connection.</summary>
        public void Load(Action<Action<string?>> peek, Action ifAny)
        {
            _isPeeking = _isSyncing = true; // so that nothing is saved or given up meanwhile
            peek(token =>
            {
                _isPeeking = _isSyncing = false;
                if (_owners.Names == null) Identify(token);
                Sync(() =>
                {
                    if (!IsEmpty) ifAny();
                });
            });
        }

        /// <summary>Returns false if the token is someone else's.</summary>
        public bool Identify(string? token)
        {
            var before = _owners.Names?.Count;
            if (!_owners.Take(token)) return false;
            if (_owners.Names?.Count != before) Sync();
            return true;
        }

        /// <summary>A write must have a `key`.</summary>
        public ICall Add(Request request, string id, Reply reply)
        {
            var call = new Call(this, request) { Reply = reply };
            if (request.Writes)
            {
                call.Write = new SavedWrite { Id = id, Request = request.Body, MadeAt = ServerClock.WallMs, Skew = _terms?.Clock.SkewMs, Caller = _terms?.Caller };
                (call.State, call.Losses) = (State.New, _lastError == null ? _losses : null);
                Sync();
            }
            _waiting.AddLast(call.Node);
            if (!request.Writes || _waiting.Count == 1) Release(); // or else after saving
            return call;
        }

        /// <summary>Call it after each `hello`, also one that renews the token.</summary>
        public void Connected(Terms terms)
        {
            (_terms, _lastError) = (terms, null);
            if (_session != null) return;
            _session = new Session();
            SyncRepeatedly();
        }

        /// <summary>The queue must have been told first.</summary>
        public void Disconnected(RankwireException error)
        {
            _recheck?.Dispose();
            (_session, _lastError) = (null, error);
            _losses++;
            while (_queued.Last is { Value: var call })
            {
                call.IsUnsure |= call.Pending!.IsUnsure;
                call.LeaveLine();
                _waiting.AddFirst(call.Node);
            }
            Sync();
        }

        /// <summary>Fails the waiting calls. Saved writes stay.</summary>
        public void FailAll(RankwireException error)
        {
            foreach (var call in _waiting.ToList()) call.Reply?.Invoke(null, GiveUp(call, error));
        }

        /// <summary>Finishes saving first, so that the waiting calls learn their true fate.</summary>
        public void Close(RankwireException error, Action then)
        {
            _isClosed = true;
            Sync(() =>
            {
                FailAll(error);
                Sync(then);
            });
        }

        RankwireException GiveUp(Call call, RankwireException cause)
        {
            var error = call.Pending?.LastError ?? _lastError ?? cause;
            call.Reply = null;
            if (call.State == State.Saved || (call.State == State.New && (HasOwner || _isPeeking))) return error.ForQueuedWrite();

            var isUnsure = call.IsUnsure || call.Pending is { IsSent: true } or { IsUnsure: true };
            Remove(call);
            var advice = _owners.Names == null ? "; to save it while there is no token, set OutboxOwner"
                : _failure != null || call.Overflows ? $"; the outbox could not save it: {_failure?.Message ?? "it is full"}" : "";
            return error.For(call.Request.Writes, isUnsure, advice);
        }

        /// <summary>Hands the queue the calls that may go now. Only what is not saved may pass a saved write.</summary>
        void Release()
        {
            if (_session is not { HasLoaded: true }) return;
            var held = new HashSet<string>(); // the targets of the writes that must wait
            foreach (var call in _waiting.ToList())
            {
                var isUnmarked = call.State == State.Saved && call.Write.SentAt == null;
                var isBehind = held.Contains(call.Request.Target) && (call.Request.Writes || _failure == null);
                if (!(isUnmarked || isBehind || (held.Count > 0 && call.State != State.Unsaved))) HandOver(call);
                else if (call.Request.Writes) held.Add(call.Request.Target);
            }
        }

        void HandOver(Call call)
        {
            if (call.Request.Writes)
            {
                call.Write.MarkSent(_terms!);
                var isOfAFormerGuest = call.Reply == null && call.Write.Owner is { } owner && owner != _owners.Names!.Last();
                if (call.Write.Caller != _terms!.Caller || isOfAFormerGuest)
                {
                    var complaint = "this write was made by a caller who is no longer signed in here, so it was not sent";
                    Finish(call, null, new RankwireException("forbidden", complaint) { Unsure = true });
                    return;
                }
            }
            call.LeaveLine();
            _queued.AddLast(call.Node);
            call.Pending = _queue.Add(call.Request, (answer, error) => Finish(call, answer, error));
            call.Pending.Times = () => Times(call.Write, call.Losses);
        }

        string Times(SavedWrite write, int? losses)
        {
            if (losses == _losses && Math.Abs(ServerClock.WallMs - write.MadeAt) < FreshMs) return "";
            var date = write.IsUndated ? "" : FormattableString.Invariant($",\"made_at\":{Math.Max(0, write.MadeAt + (write.Skew ?? 0))}");
            return FormattableString.Invariant($",\"sent_at\":{write.SentAt}{date}");
        }

        void Finish(Call call, JToken? answer, RankwireException? error)
        {
            if (error == null || call.State == State.Unsaved)
            {
                Tell(call, answer, error);
                return;
            }
            // If the game heard first, it might repeat a write that a restart would also send again.
            call.LeaveLine();
            call.Refusal = error;
            _refused.Add(call);
            Sync();
        }

        void Tell(Call call, JToken? answer, RankwireException? error)
        {
            if (call.Reply != null)
            {
                Remove(call);
                call.Reply(answer, error);
                return;
            }
            // The write stays in storage until the game has heard, so a kill cannot swallow a refusal.
            call.LeaveLine();
            _telling.Add(call.Write.Id);
            var outcome = new Outcome(new PendingWrite(call.Write), (JObject?)answer, error);
            _onGameContext(() =>
            {
                try
                {
                    if (_options.OnOutcome != null) _options.OnOutcome(outcome);
                    else if (error != null) _options.Log($"Rankwire: a {outcome.Write.Op} from the outbox was refused: {error.Message}");
                }
                finally
                {
                    _mailbox.Post(() => Remove(call));
                }
            });
            Sync();
        }

        void Remove(Call call)
        {
            call.LeaveLine();
            if (call.Request.Writes) _telling.Remove(call.Write.Id);
            if (call.State == State.Unsaved) return;
            _ended.Add(call.Write.Id);
            Sync();
        }

        void SyncRepeatedly()
        {
            Sync();
            _recheck = _mailbox.After(Recheck, SyncRepeatedly);
        }

        /// <summary>Saves and loads, once for all that happens before the storage is free.</summary>
        void Sync(Action? then = null)
        {
            if (then != null) _afterSync.Add(then);
            _isSyncDue = true;
            if (_isSyncing) return;
            _isSyncing = true;
            _mailbox.Post(() =>
            {
                var waiters = _afterSync.ToList();
                _afterSync.Clear();
                _isSyncDue = false;
                Exchange(() =>
                {
                    _isSyncing = false;
                    if (_isSyncDue) Sync();
                    foreach (var waiter in waiters) waiter();
                });
            });
        }

        void Exchange(Action then)
        {
            if (_owners.Names is not { } owners)
            {
                then();
                return;
            }
            foreach (var call in _waiting)
            {
                // There may be room now. A write that nobody waits for has been reported as queued.
                if (call.Overflows || (call.State == State.Unsaved && call.Reply == null)) call.State = State.New;
            }
            var (session, refused, added) = (_session, _refused.ToList(), Line.Where(call => call.State == State.New).ToList());
            var changes = new Changes
            {
                Owners = owners,
                Added = added.Select(call => call.Write).ToList(),
                Refused = refused.ToDictionary(call => call.Write.Id, call => call.Refusal!),
                Ended = new HashSet<string>(_ended),
                Terms = session == null ? null : _terms,
                Limit = _options.OutboxLimit,
            };
            Save(changes, saved =>
            {
                NoteSaved(added, saved);
                if (saved != null || owners.Count == 0) _ended.ExceptWith(changes.Ended);
                if (saved != null && !_isClosed) TakeIn(saved);
                _refused.RemoveRange(0, refused.Count);
                foreach (var call in refused.Where(call => call.Reply != null || !_isClosed)) Tell(call, null, call.Refusal);
                if (session != null) session.HasLoaded = true;
                Release();
                Publish();
                then();
            });
        }

        /// <summary>Gives the saved writes, or null if there is no storage for them.</summary>
        void Save(Changes changes, Action<List<SavedWrite>?> then)
        {
            List<SavedWrite>? saved = null;
            if (changes.Owners.Count == 0) then(null);
            else _mailbox.Await(() => _options.Storage!.UpdateAsync(_name, text => changes.Apply(text, out saved)), failure =>
            {
                if (failure != null && _failure == null) _options.Log($"Rankwire: the outbox cannot save writes: {failure.Message}");
                _failure = failure;
                then(failure == null ? saved : null);
            });
        }

        void NoteSaved(List<Call> added, List<SavedWrite>? saved)
        {
            var ids = new HashSet<string>(saved?.Select(write => write.Id) ?? Array.Empty<string>());
            foreach (var call in added)
            {
                call.State = ids.Contains(call.Write.Id) ? State.Saved : State.Unsaved;
                call.Overflows = saved != null && call.State == State.Unsaved;
            }
            if (_lastError == null) return; // while the server answers, a write that does not fit is simply sent
            foreach (var call in _waiting.Where(call => call.Overflows && !call.IsUnsure).ToList())
            {
                var cause = $"the outbox holds at most {_options.OutboxLimit} writes and {Changes.CharactersMax} characters";
                Tell(call, null, new RankwireException("full", $"{cause}, so this write was not taken; wait until they are sent, or raise OutboxLimit"));
            }
        }

        /// <summary>Makes the waiting writes agree with the saved ones, which other clients also add to and send.</summary>
        void TakeIn(List<SavedWrite> saved)
        {
            var unseen = Line.Concat(_refused).Where(call => call.Request.Writes).ToDictionary(call => call.Write.Id);
            LinkedListNode<Call>? previous = null;
            foreach (var write in saved.Where(write => !_ended.Contains(write.Id) && !_telling.Contains(write.Id)))
            {
                if (!unseen.Remove(write.Id, out var call))
                {
                    call = new Call(this, new Request(write.Message, writes: true));
                    if (previous == null) _waiting.AddFirst(call.Node);
                    else _waiting.AddAfter(previous, call.Node);
                }
                (call.Write, call.State) = (write, State.Saved);
                if (call.Node.List == _waiting) previous = call.Node;
            }
            foreach (var call in _waiting.Where(call => call.State == State.Saved).ToList())
            {
                // If it is unseen, another client has sent it, at a time that we cannot know.
                if (call.Write.Refusal != null) Tell(call, null, call.Write.Refusal);
                else if (unseen.ContainsKey(call.Write.Id) && call.Reply == null) call.LeaveLine();
                else if (unseen.ContainsKey(call.Write.Id)) (call.Write.MaybeSent, call.State, call.IsUnsure) = (true, State.Unsaved, true);
            }
        }

        void Publish()
        {
            var writes = Line.Where(call => call.State == State.Saved).Select(call => call.Write).ToList();
            var shown = _pending.Value.ToDictionary(write => write.Id);
            if (writes.Count == shown.Count && writes.All(write => shown.ContainsKey(write.Id))) return;
            _pending.Set(writes.Select(write => shown.TryGetValue(write.Id, out var same) ? same : new PendingWrite(write)).ToArray());
        }

        /// <summary>One connection's time.</summary>
        sealed class Session
        {
            public bool HasLoaded;
        }

        sealed class Call : ICall
        {
            public readonly Request Request;
            public readonly LinkedListNode<Call> Node;
            public Reply? Reply; // null if nobody waits for it
            public SavedWrite Write;
            public State State;
            public bool Overflows; // there was no room to save it
            public int? Losses; // the count of lost connections, if it was not made while offline
            public RequestQueue.Pending? Pending; // while the queue has it
            public RankwireException? Refusal;
            public bool IsUnsure;
            readonly Outbox _outbox;

            public Call(Outbox outbox, Request request) => (_outbox, Request, Node) = (outbox, request, new LinkedListNode<Call>(this));

            public RankwireException GiveUp(RankwireException cause) => _outbox.GiveUp(this, cause);

            public void LeaveLine()
            {
                Node.List?.Remove(Node);
                Pending?.Abandon();
                Pending = null;
            }
        }
    }
}
