#nullable enable

using System;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;

namespace Rankwire
{
    /// <summary>
    /// Runs actions one at a time, in order. A client's state is touched only from its mailbox, so it
    /// needs no locks. It has no `await` either, whose continuations may need the thread pool.
    /// </summary>
    internal sealed class Mailbox
    {
        readonly IScheduler _scheduler;
        readonly Action<string> _log;
        readonly Queue<Action> _actions = new();
        bool _isRunning;

        public Mailbox(IScheduler scheduler, Action<string> log) => (_scheduler, _log) = (scheduler, log);

        public bool HasThreads => _scheduler.HasThreads;

        public void Post(Action action)
        {
            lock (_actions)
            {
                _actions.Enqueue(action);
                if (_isRunning) return;
                _isRunning = true;
            }
            _scheduler.Schedule(TimeSpan.Zero, Run);
        }

        /// <summary>If the result is disposed from this mailbox, the action is certain not to run.</summary>
        public IDisposable After(TimeSpan delay, Action action)
        {
            var alarm = new Alarm { Action = action };
            alarm.Timer = _scheduler.Schedule(delay, () => Post(() => alarm.Action?.Invoke()));
            return alarm;
        }

        /// <summary>Starts some work of the game's or the platform's, and posts its failure or null.</summary>
        public void Await(Func<Task> start, Action<Exception?> then)
        {
            try
            {
                start().ContinueWith(
                    task => Post(() => then(task.IsCanceled ? new TaskCanceledException() : task.Exception?.InnerException)),
                    CancellationToken.None,
                    TaskContinuationOptions.ExecuteSynchronously,
                    TaskScheduler.Default);
            }
            catch (Exception error)
            {
                Post(() => then(error));
            }
        }

        /// <summary>The game's continuations must not hold up the mailbox, if there is another thread for them.</summary>
        public TaskCompletionSource<T> NewPromise<T>() =>
            new(HasThreads ? TaskCreationOptions.RunContinuationsAsynchronously : TaskCreationOptions.None);

        /// <summary>Returns a way to run actions on the caller's synchronization context, or here if it has none.</summary>
        public Action<Action> CaptureContext() =>
            SynchronizationContext.Current is { } context ? action => context.Post(_ => Guard(action), null) : Post;

        void Run()
        {
            while (Next() is { } action) Guard(action);
        }

        Action? Next()
        {
            lock (_actions)
            {
                _isRunning = _actions.TryDequeue(out var action);
                return action;
            }
        }

        void Guard(Action action)
        {
            try
            {
                action();
            }
            catch (Exception error)
            {
                _log($"Rankwire: {error}");
            }
        }

        sealed class Alarm : IDisposable
        {
            public Action? Action;
            public IDisposable? Timer;

            public void Dispose()
            {
                Action = null;
                Timer?.Dispose();
            }
        }
    }
}
