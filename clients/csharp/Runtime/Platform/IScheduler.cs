#nullable enable

using System;
using System.Threading;

namespace Rankwire
{
    /// <summary>Runs the client's work. WebGL needs its own, because .NET's timers and threads do not run there.</summary>
    public interface IScheduler
    {
        /// <summary>If it is false, the client never blocks, and never uses the thread pool.</summary>
        bool HasThreads { get; }

        /// <summary>Runs an action once, after this call has returned. Disposing the result cancels it.</summary>
        IDisposable Schedule(TimeSpan delay, Action action);
    }

    internal sealed class ThreadPoolScheduler : IScheduler
    {
        public bool HasThreads => true;

        public IDisposable Schedule(TimeSpan delay, Action action)
        {
            var cancellation = new Cancellation();
            if (delay <= TimeSpan.Zero)
            {
                ThreadPool.QueueUserWorkItem(_ => cancellation.Run(action));
            }
            else
            {
                // The callback refers to the timer, which would otherwise be collected before it fires.
                var dueMs = (int)Math.Min(delay.TotalMilliseconds, int.MaxValue);
                cancellation.Timer = new Timer(_ => cancellation.Run(action), null, dueMs, Timeout.Infinite);
            }
            return cancellation;
        }

        sealed class Cancellation : IDisposable
        {
            public Timer? Timer;
            volatile bool _isCancelled;

            public void Run(Action action)
            {
                if (!_isCancelled) action();
            }

            public void Dispose()
            {
                _isCancelled = true;
                Timer?.Dispose();
            }
        }
    }
}
