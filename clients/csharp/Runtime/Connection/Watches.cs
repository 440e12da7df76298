#nullable enable

using System;
using System.Collections.Generic;
using System.Linq;
using Newtonsoft.Json.Linq;

namespace Rankwire
{
    internal sealed class Watch
    {
        public readonly Request Subscribe;
        public readonly Action<JToken> OnData;
        public readonly Action<RankwireException?> OnEnd;
        public string? View; // while it has one
        public JToken? Data; // what the next diff applies to

        public Watch(Request subscribe, Action<JToken> onData, Action<RankwireException?> onEnd) =>
            (Subscribe, OnData, OnEnd) = (subscribe, onData, onEnd);
    }

    /// <summary>Keeps live views going across connections.</summary>
    internal sealed class Watches
    {
        readonly RequestQueue _queue;
        readonly HashSet<Watch> _all = new();
        readonly Dictionary<string, List<Watch>> _byView = new(); // watches of one question share a view
        bool _isConnected;

        public Watches(RequestQueue queue) => _queue = queue;

        public bool IsEmpty => _all.Count == 0;

        public void Start(Watch watch)
        {
            _all.Add(watch);
            if (_isConnected) Subscribe(watch);
        }

        public void Stop(Watch watch)
        {
            if (!_all.Remove(watch) || watch.View is not { } view) return;
            _byView[view].Remove(watch);
            if (_byView[view].Count == 0) _byView.Remove(view);
            Unsubscribe(view);
        }

        public void Connected()
        {
            _isConnected = true;
            foreach (var watch in _all) Subscribe(watch);
        }

        public void Disconnected()
        {
            _isConnected = false;
            _byView.Clear();
            foreach (var watch in _all) watch.View = null;
        }

        public void EndAll(RankwireException? error)
        {
            foreach (var watch in _all.ToList()) End(watch, error);
        }

        public void Receive(string view, JToken push, RankwireException? error)
        {
            if (!_byView.TryGetValue(view, out var sharers)) return;
            if (error != null) _byView.Remove(view);
            foreach (var watch in sharers)
            {
                if (error != null) End(watch, error);
                else Show(watch, push["base_seq"] == null ? push["data"]! : ApplyDiff(watch.Data!, push));
            }
        }

        void Subscribe(Watch watch) => _queue.Add(watch.Subscribe, isLocal: true, reply: (answer, error) =>
        {
            var view = (string?)answer?["view"];
            if (view == null) End(watch, error);
            else if (!_all.Contains(watch)) Unsubscribe(view);
            else
            {
                _byView.TryAdd(watch.View = view, new List<Watch>());
                _byView[view].Add(watch);
                Show(watch, answer!["data"]!);
            }
        });

        void Unsubscribe(string view) =>
            _queue.Add(Request.Of("unsubscribe", new Fields { { "view", view } }), (_, _) => { }, isLocal: true);

        void End(Watch watch, RankwireException? error)
        {
            if (_all.Remove(watch)) watch.OnEnd(error?.For(writes: false, unsure: false));
        }

        /// <summary>The game gets a copy, so that changing its metadata cannot spoil the next diff.</summary>
        static void Show(Watch watch, JToken data)
        {
            var isSame = watch.Data != null && Wire.Format(watch.Data) == Wire.Format(data); // as after a reconnection
            watch.Data = data;
            if (!isSame) watch.OnData(data.DeepClone());
        }

        /// <summary>Each run copies old entries, with their ranks shifted. The push's own entries fill the gaps.</summary>
        static JToken ApplyDiff(JToken old, JToken push)
        {
            var data = push["data"]!.DeepClone();
            var fresh = new Queue<JToken>(data["entries"]!);
            var entries = new JArray();
            foreach (var run in push["keep"] ?? new JArray())
            {
                var (to, from, count, shift) = ((int)run[0]!, (int)run[1]!, (int)run[2]!, (long)run[3]!);
                while (entries.Count < to) entries.Add(fresh.Dequeue());
                for (var index = from; index < from + count; index++)
                {
                    var moved = old["entries"]![index]!.DeepClone();
                    moved["rank"] = (long)moved["rank"]! + shift;
                    if (moved["position"] != null) moved["position"] = entries.Count + 1;
                    entries.Add(moved);
                }
            }
            foreach (var entry in fresh) entries.Add(entry);
            data["entries"] = entries;
            return data;
        }
    }
}
