// What only the C# client has. tests/csharp/test_client.py runs each public method, on a main thread.

using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;
using Newtonsoft.Json.Linq;
using Rankwire;

sealed class Checks
{
    readonly string _url, _key, _ada, _folder;

    public Checks(JToken settings)
    {
        (_url, _key, _ada, _folder) = ((string)settings["url"], (string)settings["key"], (string)settings["ada"], (string)settings["folder"]);
        Platform.Log = message => Check.True(false, message);
    }

    public async Task TheSixCallsGiveTypedAnswers()
    {
        using var server = new RankwireClient(_url, _key);
        using var ada = new RankwireClient(_url, () => Task.FromResult(MainThread.IsCurrent ? _ada : "off the main thread"));
        await server.SubmitAsync("weekly", 12.3f, "bo", "İstanbul \"🏁\"", metadata: new JObject { ["at"] = "2027-01-04T00:00:00Z" });
        Check.Equal(2, (await ada.SubmitAsync("weekly", 1.5, CancellationToken.None)).Rank);

        var first = (await ada.TopAsync("weekly", limit: 1)).Entries.Single();
        Check.Equal(("bo", "İstanbul \"🏁\"", "12.3"), (first.Player, first.Name, first.Score.ToString()));
        Check.Equal("12,30", $"{first.Score:N2}");
        Check.Equal(JTokenType.String, first.Metadata["at"].Type);
        Check.Equal((Score)1.5, (await ada.RankAsync("weekly")).Entry.Score);
        Check.Equal(2, (await ada.AroundAsync("weekly")).Entries.Count);
        Check.Equal(1, (await ada.SubsetAsync("weekly", new[] { "ada" })).Entries[0].Position);
        Check.Equal("ada", ada.Identity.Player);

        // The key of a cron season looks like a date.
        var season = await ada.SeasonInfoAsync("cron");
        Check.Equal(season.EndsAt, (await ada.SeasonInfoAsync("cron", season.Season)).EndsAt);

        foreach (var score in new[] { long.MaxValue, long.MinValue, (1L << 53) + 1, -5 })
        {
            Check.Equal(score, (await server.SubmitAsync("big", score, $"{score:x}")).Score.ToInt64());
        }
        Check.Equal(new Score[] { 123456789UL, 4000000001U, (ushort)1, (short)2, (byte)3, 4 }.Sum(each => each.ToInt64()), 4123456800);
        Check.Equal(7L, (long)(await server.SubmitAsync("big", 7.0, "whole")).Score);
        await Check.Refused("bad_request", () => server.SubmitAsync("big", Math.Pow(2, 60), "rounded"));
        await Check.Refused("bad_request", () => server.SubmitAsync("weekly", double.NaN, "nan"));
        await Check.Refused("not_found", () => ada.TopAsync("nope"));
        await Check.Refused("bad_request", () => new RankwireClient("ranks.example").ConnectAsync());
    }

    public async Task ViewsComeAsEventsAndAsLoopsOnTheCallersContext()
    {
        using var server = new RankwireClient(_url, _key);
        var (view, total) = (server.WatchTop("weekly"), -1);
        view.Changed += page => total = MainThread.IsCurrent ? page.Total : -2;
        await Check.Becomes(0, () => total);
        await foreach (var page in view)
        {
            Check.True(MainThread.IsCurrent, "a loop has left its context");
            if (page.Total == 3) break;
            await server.SubmitAsync("weekly", 1, $"p{page.Total}");
        }
        await server.SubmitAsync("weekly", 1, "after the loop");
        await Check.Becomes(4, () => total);
        view.Dispose();

        await foreach (var _ in server.WatchRank("weekly", "p0")) break;
        while ((await server.StatusAsync()).Views > 0) await Task.Delay(2);

        await Check.Refused("not_found", () => Drain(server.WatchTop("nope"), default));
        using var cancellation = new CancellationTokenSource();
        var cancelled = Drain(server.WatchTop("weekly"), cancellation.Token);
        cancellation.Cancel();
        await Check.Throws<OperationCanceledException>(() => cancelled);
        var ending = Drain(server.WatchTop("weekly"), default);
        await server.DisposeAsync();
        await ending;
        Check.Equal(4, total);

        static async Task Drain<T>(IAsyncEnumerable<T> answers, CancellationToken cancellationToken)
        {
            await foreach (var _ in answers.WithCancellation(cancellationToken)) { }
        }
    }

    public async Task CancellingStopsTheWaitButNotAWriteInTheOutbox()
    {
        var network = new Network { IsDown = true };
        Outcome outcome = null;
        Platform.Storage = new FolderStorage(_folder); // as in Unity
        var options = new RankwireOptions { Transport = network, OnOutcome = each => outcome = MainThread.IsCurrent ? each : null };
        using var ada = new RankwireClient(_url, _ada, options);
        using var server = new RankwireClient(_url, _key, options);
        using var cancellation = new CancellationTokenSource();
        var calls = new Task[] { ada.SubmitAsync("weekly", 5, cancellation.Token), ada.TopAsync("weekly", cancellation.Token), server.SubmitAsync("weekly", 6, "bo", cancellationToken: cancellation.Token) };
        cancellation.Cancel();
        foreach (var call in calls) await Check.Throws<OperationCanceledException>(() => call);
        await Check.Throws<OperationCanceledException>(() => ada.SubmitAsync("weekly", 9, cancellation.Token));

        var pending = 0;
        ada.PendingChanged += writes => pending = writes.Count;
        await Check.Becomes(1, () => pending);
        network.IsDown = false;
        await Check.Becomes(5, () => (int?)outcome?.Answer["score"]);
        await Check.Becomes(0, () => pending);
        Check.Equal(1, (await server.TopAsync("weekly")).Total);
    }

    public async Task AGuestWhoQuitsAtOnceKeepsEvenAScoreWithHalfAnEmoji()
    {
        var (network, delivered) = (new Network { IsDown = true }, 0);
        var options = new RankwireOptions { Transport = network, Storage = new FolderStorage(_folder), OnOutcome = _ => delivered++ };
        var guest = RankwireClient.Guest(_url, "Ada", options);
        var submit = guest.SubmitAsync("weekly", 1, metadata: new JObject { ["car"] = "ab🏁".Substring(0, 3) });
        await guest.DisposeAsync();
        Check.True((await Check.Throws<RankwireException>(() => submit)).Queued, "the score was dropped");
        network.IsDown = false;
        using var again = RankwireClient.Guest(_url, "Ada", options);
        await Check.Becomes(1, () => delivered);
        Check.Equal("ab\uFFFD", (string)(await again.RankAsync("weekly")).Entry.Metadata["car"]);
    }

    public async Task AGuestCanPlayWithNoStorage()
    {
        System.IO.File.WriteAllText($"{_folder}/file", "");
        using var guest = RankwireClient.Guest(_url, "Ada", new RankwireOptions { Storage = new FolderStorage($"{_folder}/file/x"), Log = _ => { } });
        Check.Equal(1, (await guest.SubmitAsync("weekly", 1)).Rank);
    }

    public async Task ItNeedsNoSecondThread()
    {
        var platform = new OneThread();
        var ada = new RankwireClient(_url, _ada, new RankwireOptions { Scheduler = platform, Transport = platform, Storage = platform });
        var submits = Enumerable.Range(1, 20).Select(score => ada.SubmitAsync("weekly", score)).ToList();
        Check.True(await Task.WhenAll(submits).ContinueWith(_ => MainThread.IsCurrent, TaskContinuationOptions.ExecuteSynchronously), "WhenAll needed the pool");
        await foreach (var standing in ada.WatchRank("weekly"))
        {
            Check.Equal(20L, standing.Entry.Submits);
            break;
        }
        var last = ada.SubmitAsync("weekly", 21);
        ada.Dispose();
        Check.True((await Check.Throws<RankwireException>(() => last)).Queued && platform.Stored.Contains("21"), "the last score was lost");
    }

    public async Task ASilentConnectionIsReplaced()
    {
        var network = new Network();
        using var server = new RankwireClient(_url, _key, new RankwireOptions { Transport = network, Timeout = TimeSpan.FromMinutes(1), Scheduler = new Hurried() });
        var total = -1;
        server.WatchTop("weekly").Changed += page => total = page.Total;
        await Check.Becomes(0, () => total);
        network.GoSilent();
        await server.SubmitAsync("weekly", 1, "bo");
        await Check.Becomes(1, () => total);
    }

    public async Task APresenterFollowsTheBoardAndThePlayer()
    {
        using var server = new RankwireClient(_url, _key);
        var (network, view) = (new Network { IsDown = true }, new RecordingView());
        using var ada = new RankwireClient(_url, _ada, new RankwireOptions { Transport = network });
        var presenter = new LeaderboardPresenter(ada, view, "weekly") { PageSize = 3, Friends = () => new[] { "p1", "p6" } };
        presenter.Start();
        await Check.Becomes(("loading Top", true), () => (view.Main, view.IsOffline));
        network.IsDown = false;
        await Check.Becomes(("empty", "none of 0", false), () => (view.Main, view.Own, view.IsOffline));

        // The server's clock is far from this machine's, and stands an hour before the end of the week.
        await Check.Becomes(true, () => view.Countdown < TimeSpan.FromHours(1) && view.Countdown > TimeSpan.FromMinutes(58));
        for (var n = 1; n <= 6; n++) await server.SubmitAsync("weekly", 100 - 10 * n, $"p{n}");
        await ada.SubmitAsync("weekly", 55);
        await Check.Becomes(("1:p1 2:p2 3:p3 more", "5:ada* of 7"), () => (view.Main, view.Own));
        await Shows("4:p4 5:ada* 6:p5 more", view.AskNextPage);
        await Shows("4:p4 5:ada* 6:p5", view.AskAroundMe);
        await Shows("1:p1 2:ada* 3:p6", view.AskFriends);
        await Shows("1:p1 2:p2 3:p3 more", view.AskTop);
        await Shows("4:p4 5:ada* 6:p5 more", view.AskNextPage);

        var week = await server.SeasonInfoAsync("weekly");
        await server.ClockSetAsync(week.EndsAt);
        await server.SubmitAsync("weekly", 1, "early");
        await Check.Becomes(("1:early", week.Season), () => (view.Main, view.Seasons));
        await Shows("1:p1 2:p2 3:p3 more", () => view.AskSeason(week.Season));
        await Check.Becomes(null, () => view.Countdown);
        await Shows("error not_found", () => view.AskSeason("no such"));
        await Shows("1:early", () => view.AskSeason(null));

        presenter.Dispose();
        view.AskFriends();
        while ((await server.StatusAsync()).Views > 0) await Task.Delay(2);
        Check.Equal("1:early", view.Main);

        Task Shows(string expected, Action ask)
        {
            ask();
            return Check.Becomes(expected, () => view.Main);
        }
    }

    public async Task APresenterShowsASpectatorABoardWithNoSeasons()
    {
        using var anyone = new RankwireClient(_url);
        var view = new RecordingView { Seasons = "unknown", Countdown = TimeSpan.Zero };
        using var presenter = new LeaderboardPresenter(anyone, view, "big");
        presenter.Start();
        await Check.Becomes(("empty", "", (TimeSpan?)null, (string)null), () => (view.Main, view.Seasons, view.Countdown, view.Own));
    }

    sealed class Network : ITransport
    {
        public volatile bool IsDown;
        Muffled _latest;

        public void GoSilent() => _latest.IsSilent = true;

        public ISocket Connect(Uri url, string subprotocol, ISocketListener listener)
        {
            _latest = new Muffled { Listener = listener, IsSilent = IsDown };
            if (!IsDown) return new WebSocketTransport().Connect(url, subprotocol, _latest);
            listener.OnClose("the network is down");
            return _latest;
        }

        sealed class Muffled : ISocketListener, ISocket
        {
            public ISocketListener Listener;
            public volatile bool IsSilent;
            public void OnOpen() => Listener.OnOpen();
            public void OnMessage(string text) { if (!IsSilent) Listener.OnMessage(text); }
            public void OnClose(string reason) { if (!IsSilent) Listener.OnClose(reason); }
            public void Send(string text) { }
            public void Dispose() { }
        }
    }

    /// <summary>The heartbeat of ten seconds takes a fifth of one.</summary>
    sealed class Hurried : IScheduler
    {
        public bool HasThreads => true;

        public IDisposable Schedule(TimeSpan delay, Action action) => Platform.Scheduler.Schedule(delay.TotalSeconds == 10 ? delay / 50 : delay, action);
    }
}
