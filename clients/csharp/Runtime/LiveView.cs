#nullable enable

using System;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;
using Newtonsoft.Json.Linq;

namespace Rankwire
{
    /// <summary>
    /// The answer to a read, now and after each change. It is watched while it has a handler of
    /// <see cref="Changed"/>, or an `await foreach`. Each runs on its own synchronization context, and
    /// skips to the latest answer if it is slow. The view waits out any loss of the connection.
    /// </summary>
    public sealed class LiveView<T> : IAsyncEnumerable<T>, IDisposable where T : class
    {
        readonly RankwireClient _client;
        readonly Request _subscribe;
        readonly Func<JToken, T> _read;
        readonly Signal<T> _value;
        readonly Signal<RankwireException> _error;
        readonly object _gate = new();
        Action? _wakeLoops;
        bool _hasEnded;
        Watch? _watch; // this and the count belong to the client's mailbox
        int _users;

        internal LiveView(RankwireClient client, Request subscribe, Func<JToken, T> read)
        {
            (_client, _subscribe, _read) = (client, subscribe, read);
            _value = new Signal<T>(client.Events, null!);
            _error = new Signal<RankwireException>(client.Events, null!);
        }

        /// <summary>A new handler also gets the latest answer, if there is one.</summary>
        public event Action<T> Changed
        {
            add
            {
                _value.Add(value, replays: true);
                CountUsers(+1);
            }
            remove
            {
                if (_value.Remove(value)) CountUsers(-1);
            }
        }

        /// <summary>The view has ended with a refusal, such as "not_found".</summary>
        public event Action<RankwireException> Failed
        {
            add => _error.Add(value, replays: true);
            remove => _error.Remove(value);
        }

        /// <summary>The latest answer, or null before the first.</summary>
        public T? Value => _value.Value;

        /// <summary>The loop ends when the view or its client is disposed. It throws if the view fails.</summary>
        public async IAsyncEnumerator<T> GetAsyncEnumerator(CancellationToken cancellationToken = default)
        {
            CountUsers(+1);
            try
            {
                T? seen = null;
                while (await NextAsync(seen, cancellationToken) is { } value) yield return seen = value;
            }
            finally
            {
                CountUsers(-1);
            }
        }

        /// <summary>Ends the view. Handlers on the calling context are not called again.</summary>
        public void Dispose()
        {
            _value.Clear();
            _error.Clear();
            WakeLoops(hasEnded: true);
            CountUsers(0);
        }

        /// <summary>Returns null at the end.</summary>
        async Task<T?> NextAsync(T? seen, CancellationToken cancellationToken)
        {
            while (true)
            {
                cancellationToken.ThrowIfCancellationRequested();
                var woken = _client.Mailbox.NewPromise<bool>();
                void Wake() => woken.TrySetResult(true);
                lock (_gate)
                {
                    if (_hasEnded) return _error.Value is { } error ? throw error : null;
                    if (Value is { } value && value != seen) return value;
                    _wakeLoops += Wake;
                }
                using (cancellationToken.Register(Wake)) await woken.Task;
            }
        }

        void CountUsers(int change) => _client.Mailbox.Post(() =>
        {
            bool isWanted;
            lock (_gate) isWanted = (_users += change) > 0 && !_hasEnded;
            if (isWanted && _watch == null)
            {
                _client.Start(_watch = new Watch(_subscribe, Show, End));
            }
            else if (!isWanted && _watch != null)
            {
                _client.Stop(_watch);
                _watch = null;
            }
        });

        void Show(JToken data)
        {
            _value.Set(_read(data));
            WakeLoops(hasEnded: false);
        }

        void End(RankwireException? error)
        {
            if (error != null) _error.Set(error);
            else _value.Clear();
            WakeLoops(hasEnded: true);
        }

        void WakeLoops(bool hasEnded)
        {
            Action? wake;
            lock (_gate)
            {
                _hasEnded |= hasEnded;
                (wake, _wakeLoops) = (_wakeLoops, null);
            }
            wake?.Invoke();
        }
    }
}
