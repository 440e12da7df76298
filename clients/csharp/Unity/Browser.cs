#nullable enable

#if UNITY_WEBGL && !UNITY_EDITOR
using System;
using System.Collections.Generic;
using System.IO;
using System.Runtime.InteropServices;
using System.Threading.Tasks;
using AOT;

namespace Rankwire
{
    /// <summary>
    /// The browser's websockets, timers and IndexedDB, through Rankwire.jslib. Each job has a number. Only a
    /// static method can be called from JavaScript, so one of those gets the news of all jobs.
    /// </summary>
    internal sealed class Browser : ITransport, IScheduler, IStorage
    {
        static readonly Dictionary<int, Action<News, string>> Jobs = new();
        static readonly Callback Receiver = Receive;
        static int _lastJob;

        public Browser() => RankwireListen(Receiver);

        delegate void Callback(int job, int news, IntPtr text);

        enum News { Opened, Text, Ended, Failed } // a job is over after the last two

        public bool HasThreads => false;

        public ISocket Connect(Uri url, string subprotocol, ISocketListener listener)
        {
            var job = Begin((news, text) =>
            {
                if (news == News.Opened) listener.OnOpen();
                else if (news == News.Text) listener.OnMessage(text);
                else listener.OnClose(text);
            });
            RankwireConnect(job, url.AbsoluteUri, subprotocol);
            return new Handle(job);
        }

        public IDisposable Schedule(TimeSpan delay, Action action)
        {
            var job = Begin((_, _) => action());
            RankwireSchedule(job, (int)Math.Clamp(delay.TotalMilliseconds, 0, int.MaxValue));
            return new Handle(job);
        }

        public Task UpdateAsync(string name, Func<string, string> change)
        {
            var (promise, job) = (new TaskCompletionSource<bool>(), 0);
            job = Begin((news, text) =>
            {
                try
                {
                    if (news == News.Text) RankwireStore(job, change(text));
                    else if (news == News.Ended) promise.TrySetResult(true);
                    else throw new IOException(text);
                }
                catch (Exception error)
                {
                    promise.TrySetException(error);
                }
            });
            RankwireUpdate(job, name);
            return promise.Task;
        }

        static int Begin(Action<News, string> onNews)
        {
            Jobs[++_lastJob] = onNews;
            return _lastJob;
        }

        [MonoPInvokeCallback(typeof(Callback))]
        static void Receive(int job, int news, IntPtr text)
        {
            if (!Jobs.TryGetValue(job, out var onNews)) return;
            if ((News)news >= News.Ended) Jobs.Remove(job);
            onNews((News)news, Marshal.PtrToStringUTF8(text) ?? "");
        }

        [DllImport("__Internal")] static extern void RankwireListen(Callback receiver);
        [DllImport("__Internal")] static extern void RankwireConnect(int job, string url, string subprotocol);
        [DllImport("__Internal")] static extern void RankwireSend(int job, string text);
        [DllImport("__Internal")] static extern void RankwireSchedule(int job, int delayMs);
        [DllImport("__Internal")] static extern void RankwireUpdate(int job, string name);
        [DllImport("__Internal")] static extern void RankwireStore(int job, string text);
        [DllImport("__Internal")] static extern void RankwireCancel(int job);

        sealed class Handle : ISocket
        {
            readonly int _job;

            public Handle(int job) => _job = job;

            public void Send(string text) => RankwireSend(_job, text);

            public void Dispose()
            {
                if (Jobs.Remove(_job)) RankwireCancel(_job);
            }
        }
    }
}
#endif
