// The C# client, steered by lines of JSON. The other end is tests/support/runners.py.

using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;
using Newtonsoft.Json.Linq;
using Rankwire;

static class Steered
{
    static readonly Dictionary<string, RankwireClient> Clients = new();
    static readonly Dictionary<string, IDisposable> Views = new();
    static readonly ConcurrentDictionary<string, TaskCompletionSource<string>> TokenWaiters = new();

    public static async Task RunAsync(TextReader input)
    {
        while (input.ReadLine() is { } text)
        {
            var line = Untag(Program.Parse(text));
            var (details, name) = (line[1], (string)line[1]["name"]);
            switch ((string)line[0])
            {
                case "open": Clients[name] = Open(details); break;
                case "token": TokenWaiters[name].SetResult((string)details["token"]); break;
                case "call": Call(Clients[name], details); break;
                case "watch": Views[(string)details["view"]] = Watch(Clients[name], details); break;
                case "pending": Send(details["to"], new JArray(Clients[name].Pending.Select(write => write.Fields.DeepClone()))); break;
                case "stop": Views[(string)details["view"]].Dispose(); break;
                case "close":
                    await Clients[name].DisposeAsync();
                    Send(details["to"], null);
                    break;
                default: throw new InvalidDataException(text);
            }
        }
        foreach (var client in Clients.Values) await client.DisposeAsync();
    }

    static RankwireClient Open(JToken details)
    {
        var url = (string)details["url"];
        var options = new RankwireOptions { Tenant = (string)details["tenant"], Timeout = TimeSpan.FromSeconds((double)details["timeout"]) };
        if (details["outbox"] is JObject outbox)
        {
            options.Storage = new MortalStorage(new FolderStorage((string)outbox["folder"]), (int?)outbox["die_at"]);
            options.OutboxOwner = (string)outbox["owner"];
            options.OutboxLimit = (int?)outbox["limit"] ?? options.OutboxLimit;
            options.OnOutcome = outcome =>
            {
                var told = outcome.Error == null ? Succeeded(outcome.Answer) : Failed(outcome.Error);
                told["fields"] = outcome.Write.Fields;
                Send(outbox["to"], told);
            };
        }
        if ((string)details["guest"] is { } guest) return RankwireClient.Guest(url, guest, options);
        if (details["ask"] == null) return new RankwireClient(url, (string)details["token"], options);
        return new RankwireClient(url, options: options, getToken: async () =>
        {
            var waiter = TokenWaiters[(string)details["name"]] = new TaskCompletionSource<string>();
            Send(details["ask"], null);
            return await waiter.Task ?? throw new IOException("the login service is down");
        });
    }

    static async void Call(RankwireClient client, JToken details)
    {
        var calls = details["each"].Select(async fields =>
        {
            try
            {
                return Succeeded(await client.CallAsync((string)details["op"], (JObject)fields));
            }
            catch (RankwireException error)
            {
                return Failed(error);
            }
        });
        Send(details["to"], new JArray(await Task.WhenAll(calls)));
    }

    static IDisposable Watch(RankwireClient client, JToken details)
    {
        var view = client.Watch((string)details["op"], (JObject)details["fields"]);
        view.Changed += data => Send(details["to"], Succeeded(data));
        view.Failed += error => Send(details["to"], Failed(error));
        return view;
    }

    static void Send(JToken to, JToken value) => Program.Print(new JArray((long)to, value));

    static JObject Succeeded(JObject answer) => new() { ["ok"] = answer.DeepClone() };

    static JObject Failed(RankwireException error) => new()
    {
        ["error"] = new JObject { ["code"] = error.Code, ["message"] = error.Message, ["unsure"] = error.Unsure, ["queued"] = error.Queued },
    };

    static JToken Untag(JToken json) => json switch
    {
        JObject tagged when tagged["$bigint"] != null => (long)tagged["$bigint"],
        JObject tagged when tagged["$number"] != null => Program.Parse((string)tagged["$number"]),
        JObject members => new JObject(members.Properties().Select(each => new JProperty(each.Name, Untag(each.Value)))),
        JArray items => new JArray(items.Select(Untag)),
        _ => json,
    };

    /// <summary>Kills the process at a set step: before the first update, after it, before the second, and so on.</summary>
    sealed class MortalStorage : IStorage
    {
        readonly IStorage _storage;
        int _stepsLeft;

        public MortalStorage(IStorage storage, int? dieAt) => (_storage, _stepsLeft) = (storage, dieAt ?? int.MaxValue);

        public async Task UpdateAsync(string name, Func<string, string> change)
        {
            Step();
            await _storage.UpdateAsync(name, change);
            Step();
        }

        void Step()
        {
            if (Interlocked.Decrement(ref _stepsLeft) > 0) return;
            Process.GetCurrentProcess().Kill();
            Thread.Sleep(Timeout.Infinite);
        }
    }
}
