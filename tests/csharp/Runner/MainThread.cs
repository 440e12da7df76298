using System;
using System.Collections.Concurrent;
using System.Threading;
using System.Threading.Tasks;
using Rankwire;

/// <summary>A game's main thread, with a synchronization context like Unity's.</summary>
sealed class MainThread : SynchronizationContext
{
    public static readonly MainThread Instance = new();
    static Thread _thread;
    readonly BlockingCollection<Action> _work = new();

    public static bool IsCurrent => Thread.CurrentThread == _thread;

    public static void Run(Func<Task> check)
    {
        _thread = Thread.CurrentThread;
        SetSynchronizationContext(Instance);
        var task = check();
        task.ContinueWith(_ => Instance.Post(() => { }), TaskScheduler.Default);
        while (!task.IsCompleted) Instance._work.Take()();
        SetSynchronizationContext(null);
        task.GetAwaiter().GetResult();
    }

    public override void Post(SendOrPostCallback callback, object state) => Post(() => callback(state));

    public void Post(Action action) => _work.Add(action);
}

/// <summary>A platform like WebGL: the client is only ever called on the main thread.</summary>
sealed class OneThread : IScheduler, ITransport, IStorage
{
    public string Stored = "";

    public bool HasThreads => false;

    public IDisposable Schedule(TimeSpan delay, Action action)
    {
        Check.True(MainThread.IsCurrent, "the client has used another thread");
        var cancellation = new CancellationTokenSource();
        Task.Delay(delay).ContinueWith(_ => MainThread.Instance.Post(() =>
        {
            if (!cancellation.IsCancellationRequested) action();
        }));
        return new Cancelling(cancellation);
    }

    public ISocket Connect(Uri url, string subprotocol, ISocketListener listener) =>
        new WebSocketTransport().Connect(url, subprotocol, new Forwarder(listener));

    public Task UpdateAsync(string name, Func<string, string> change)
    {
        var promise = new TaskCompletionSource<bool>();
        Schedule(TimeSpan.Zero, () =>
        {
            Stored = change(Stored);
            promise.SetResult(true);
        });
        return promise.Task;
    }

    sealed class Cancelling : IDisposable
    {
        readonly CancellationTokenSource _source;
        public Cancelling(CancellationTokenSource source) => _source = source;
        public void Dispose() => _source.Cancel();
    }

    sealed class Forwarder : ISocketListener
    {
        readonly ISocketListener _listener;
        public Forwarder(ISocketListener listener) => _listener = listener;
        public void OnOpen() => MainThread.Instance.Post(_listener.OnOpen);
        public void OnMessage(string text) => MainThread.Instance.Post(() => _listener.OnMessage(text));
        public void OnClose(string reason) => MainThread.Instance.Post(() => _listener.OnClose(reason));
    }
}
