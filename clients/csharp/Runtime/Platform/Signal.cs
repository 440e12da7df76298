#nullable enable

using System;
using System.Collections.Generic;

namespace Rankwire
{
    /// <summary>
    /// A value, and the handlers of its event. Each handler runs on the context that added it. One that
    /// is slow, as in a paused game, skips to the latest value, so nothing piles up.
    /// </summary>
    internal sealed class Signal<T>
    {
        readonly Mailbox _events;
        readonly List<Listener> _listeners = new();
        T _value;

        public Signal(Mailbox events, T value) => (_events, _value) = (events, value);

        public T Value
        {
            get
            {
                lock (_listeners) return _value;
            }
        }

        public void Set(T value)
        {
            Listener[] listeners;
            lock (_listeners)
            {
                _value = value;
                listeners = _listeners.ToArray();
            }
            foreach (var listener in listeners) Wake(listener);
        }

        /// <param name="replays">Whether the handler also gets the present value, unless that is null.</param>
        public void Add(Action<T> handler, bool replays = false)
        {
            var listener = new Listener(handler, _events.CaptureContext());
            lock (_listeners)
            {
                _listeners.Add(listener);
                if (!replays || _value == null) return;
            }
            Wake(listener);
        }

        public bool Remove(Action<T> handler)
        {
            lock (_listeners)
            {
                var index = _listeners.FindLastIndex(each => each.Handler == handler);
                if (index >= 0) _listeners.RemoveAt(index);
                return index >= 0;
            }
        }

        public void Clear()
        {
            lock (_listeners) _listeners.Clear();
        }

        void Wake(Listener listener)
        {
            lock (_listeners)
            {
                if (listener.IsDue) return;
                listener.IsDue = true;
            }
            listener.Post(() => Deliver(listener));
        }

        void Deliver(Listener listener)
        {
            T value;
            lock (_listeners)
            {
                listener.IsDue = false;
                if (!_listeners.Contains(listener)) return;
                value = _value;
            }
            listener.Handler(value);
        }

        sealed class Listener
        {
            public readonly Action<T> Handler;
            public readonly Action<Action> Post;
            public bool IsDue;

            public Listener(Action<T> handler, Action<Action> post) => (Handler, Post) = (handler, post);
        }
    }
}
