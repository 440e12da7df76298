using System;
using System.Collections.Generic;
using System.Linq;
using Rankwire;

sealed class RecordingView : ILeaderboardView
{
    public string Main, Own, Seasons;
    public TimeSpan? Countdown;
    public bool IsOffline;

    public event Action TopRequested, AroundMeRequested, FriendsRequested, NextPageRequested;
    public event Action<string> SeasonRequested;

    public void AskTop() => TopRequested?.Invoke();
    public void AskAroundMe() => AroundMeRequested?.Invoke();
    public void AskFriends() => FriendsRequested?.Invoke();
    public void AskNextPage() => NextPageRequested?.Invoke();
    public void AskSeason(string season) => SeasonRequested?.Invoke(season);

    public void ShowLoading(LeaderboardTab tab) => Set(out Main, $"loading {tab}");
    public void ShowRows(IReadOnlyList<LeaderboardRow> rows, bool hasNextPage) => Set(out Main, string.Join(" ", rows.Select(Describe)) + (hasNextPage ? " more" : ""));
    public void ShowEmpty() => Set(out Main, "empty");
    public void ShowError(string code, string message) => Set(out Main, $"error {code}");
    public void ShowOwnRank(LeaderboardRow row, int total) => Set(out Own, $"{(row == null ? "none" : Describe(row))} of {total}");
    public void ShowCountdown(TimeSpan? timeLeft) => Set(out Countdown, timeLeft);
    public void ShowSeasons(IReadOnlyList<string> closed) => Set(out Seasons, string.Join(" ", closed));
    public void ShowOffline(bool isOffline) => Set(out IsOffline, isOffline);

    static string Describe(LeaderboardRow row) => $"{row.Rank}:{row.Player}{(row.IsOwn ? "*" : "")}";

    static void Set<T>(out T field, T value)
    {
        Check.True(MainThread.IsCurrent, "the view was called off the main thread");
        field = value;
    }
}
