#nullable enable

using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;
using Newtonsoft.Json.Linq;

namespace Rankwire
{
    /// <summary>
    /// Holds the requests that have no final answer yet, and decides when each may be sent.
    ///
    /// Every write has a number that the server remembers, so sending it again is always safe. After
    /// the server tells one write to retry, it refuses all later ones. The queue then waits for their
    /// answers, backs off, sends `resume`, and sends them again from the first. Reads of the same target
    /// wait too, unless the store is failing: that can last, and reads are served meanwhile.
    /// </summary>
    internal sealed class RequestQueue
    {
        const int EnvelopeBytes = 128; // five names with their numbers, and the frame's punctuation

        readonly Mailbox _mailbox;
        readonly Action _onSendable;
        readonly Random _jitter = new(Guid.NewGuid().GetHashCode());
        readonly SortedDictionary<long, Pending> _pending = new();
        readonly Dictionary<string, long> _stalled = new(); // by target, the first write that reads wait for
        Queue<Pending> _ready = new();
        Pending? _halt; // the refusal that has stopped writes
        bool _isResuming;
        long _lastId;
        int _inFlight;
        int _writesInFlight;
        int _waiting; // those in flight that wait for another node, and so do not count
        int _epoch; // rises with each lost connection, whose timers then do nothing

        public RequestQueue(Mailbox mailbox, Action onSendable) => (_mailbox, _onSendable) = (mailbox, onSendable);

        public bool IsEmpty => _pending.Count == 0;

        /// <summary>It doubles with each failure. It is partly random, so that clients do not return together.</summary>
        public TimeSpan Backoff(int failures, RankwireException? error = null)
        {
            var ms = (0.5 + _jitter.NextDouble() / 2) * Math.Min(5000, 50 * Math.Pow(2, failures));
            return TimeSpan.FromMilliseconds(Math.Max(ms, error?.RetryAfter?.TotalMilliseconds ?? 0));
        }

        /// <param name="isLocal">It means nothing on another connection, so it is dropped with this one.</param>
        public Pending Add(Request request, Reply reply, bool isLocal = false)
        {
            var pending = new Pending(this, ++_lastId, request, reply, isLocal);
            _pending.Add(pending.Id, pending);
            MakeReady(pending);
            return pending;
        }

        /// <summary>Returns as many requests as may go now in one frame.</summary>
        public List<string> TakeFrame(Terms terms)
        {
            var frame = new List<string>();
            var room = Math.Min(terms.FrameRequests, terms.InFlight + _waiting - _inFlight);
            var roomBytes = terms.FrameBytes;
            var ack = _pending.Keys.DefaultIfEmpty(1).First() - 1;
            while (frame.Count < room && _ready.TryPeek(out var pending))
            {
                var isDue = IsDue(pending);
                var bytes = isDue ? Encoding.UTF8.GetByteCount(pending.Request.Body) + EnvelopeBytes : 0;
                if (bytes > roomBytes && bytes <= terms.FrameBytes) break;
                _ready.Dequeue();
                if (bytes > terms.FrameBytes)
                {
                    var complaint = $"a request takes at most {terms.FrameBytes} bytes; send less, or raise limits.frame_bytes";
                    Finish(pending, null, new RankwireException("too_large", complaint));
                }
                else if (isDue)
                {
                    roomBytes -= bytes;
                    frame.Add(pending.Encode(ack));
                    Count(pending, isSent: true);
                }
            }
            return frame;
        }

        public void Answer(long id, JToken? answer, RankwireException? error)
        {
            if (!_pending.TryGetValue(id, out var pending) || !pending.IsSent) return;
            Count(pending, isSent: false);
            if (error is { Retry: true }) Retry(pending, error);
            else if (pending.Request.Writes || pending.IsLocal || pending.IsAbandoned || !IsStalled(pending)) Finish(pending, answer, error);

            if (_halt != null && _writesInFlight == 0 && !_isResuming)
            {
                _isResuming = true;
                AfterBackoff(_halt, () => Add(Request.Of("resume", new Fields()), (_, _) => ReleaseWrites(), isLocal: true));
            }
            if (_ready.Count > 0) _onSendable();
        }

        public void NoteWaiting(int requests)
        {
            _waiting = requests;
            if (_ready.Count > 0) _onSendable();
        }

        /// <summary>Prepares to send all unanswered requests again on the next connection.</summary>
        public void Disconnected(RankwireException error)
        {
            _epoch++;
            _inFlight = _writesInFlight = _waiting = 0;
            foreach (var pending in _pending.Values.ToList())
            {
                pending.IsUnsure |= pending.IsSent;
                pending.IsSent = false;
                pending.LastError = error;
                if (pending.IsLocal || pending.IsAbandoned) _pending.Remove(pending.Id);
            }
            ReleaseWrites();
        }

        /// <summary>Call <see cref="Disconnected"/> first.</summary>
        public void FailAll(RankwireException error)
        {
            foreach (var pending in _pending.Values.ToList()) Finish(pending, null, pending.Explain(error));
            _ready.Clear();
        }

        void Count(Pending pending, bool isSent)
        {
            pending.IsSent = isSent;
            _inFlight += isSent ? 1 : -1;
            if (pending.Request.Writes) _writesInFlight += isSent ? 1 : -1;
        }

        bool IsDue(Pending pending)
        {
            if (pending.IsSent || !_pending.ContainsKey(pending.Id)) return false;
            if (_halt == null) return true;
            if (pending.Request.Writes) Stall(pending);
            return !pending.Request.Writes && !IsStalled(pending);
        }

        void Stall(Pending write)
        {
            if (_halt?.LastError?.Code != "unavailable" && !IsStalled(write)) _stalled[write.Request.Target] = write.Id;
        }

        bool IsStalled(Pending pending) => _stalled.TryGetValue(pending.Request.Target, out var first) && first < pending.Id;

        void Retry(Pending pending, RankwireException error)
        {
            pending.LastError = error;
            pending.IsUnsure |= error.Unsure;
            if (pending.IsAbandoned) _pending.Remove(pending.Id);
            if (!pending.Request.Writes)
            {
                AfterBackoff(pending, () => MakeReady(pending));
                return;
            }
            if (_halt == null || pending.Id < _halt.Id) _halt = pending;
            Stall(pending);
        }

        void ReleaseWrites()
        {
            _halt = null;
            _isResuming = false;
            _stalled.Clear();
            _ready = new Queue<Pending>(_pending.Values);
        }

        void AfterBackoff(Pending pending, Action action)
        {
            var epoch = _epoch;
            _mailbox.After(Backoff(pending.Failures++, pending.LastError), () =>
            {
                if (epoch == _epoch) action();
            });
        }

        void MakeReady(Pending pending)
        {
            _ready.Enqueue(pending);
            _onSendable();
        }

        void Finish(Pending pending, JToken? answer, RankwireException? error)
        {
            _pending.Remove(pending.Id);
            if (!pending.IsAbandoned) pending.Reply(answer, error);
        }

        internal sealed class Pending : ICall
        {
            public readonly long Id;
            public readonly Request Request;
            public readonly Reply Reply;
            public readonly bool IsLocal;
            public Func<string>? Times; // more members for a write, as of the moment that it is sent
            public bool IsSent; // and not answered
            public bool IsUnsure; // may have been applied
            public bool IsAbandoned;
            public int Failures;
            public RankwireException? LastError;
            readonly RequestQueue _queue;

            public Pending(RequestQueue queue, long id, Request request, Reply reply, bool isLocal) =>
                (_queue, Id, Request, Reply, IsLocal) = (queue, id, request, reply, isLocal);

            public string Encode(long ack) =>
                Request.Numbered(Id, Request.Writes ? FormattableString.Invariant($",\"seq\":{Id},\"ack\":{ack}{Times?.Invoke()}") : "");

            public RankwireException Explain(RankwireException error) => error.For(Request.Writes, IsSent || IsUnsure);

            /// <summary>If it is on its way, it still counts until it is back.</summary>
            public void Abandon()
            {
                IsAbandoned = true;
                if (!IsSent) _queue._pending.Remove(Id);
            }

            public RankwireException GiveUp(RankwireException cause)
            {
                Abandon();
                return Explain(LastError ?? cause);
            }
        }
    }
}
