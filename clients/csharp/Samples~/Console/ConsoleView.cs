using System;
using System.Collections.Generic;
using System.Linq;
using Rankwire;

sealed class ConsoleView : ILeaderboardView
{
    TimeSpan? _timeLeft;
    bool _isOffline;

    public event Action? TopRequested;
    public event Action? AroundMeRequested;
    public event Action? FriendsRequested;
    public event Action? NextPageRequested;
    public event Action<string?>? SeasonRequested;

    public string[] Friends { get; private set; } = Array.Empty<string>();

    public void Take(string[] words)
    {
        switch (words.FirstOrDefault())
        {
            case "top": TopRequested?.Invoke(); break;
            case "me": AroundMeRequested?.Invoke(); break;
            case "next": NextPageRequested?.Invoke(); break;
            case "season": SeasonRequested?.Invoke(words.ElementAtOrDefault(1)); break;
            case "friends":
                Friends = words[1..];
                FriendsRequested?.Invoke();
                break;
            default: Console.WriteLine("That is neither a whole number nor a command."); break;
        }
    }

    public void ShowLoading(LeaderboardTab tab) => Console.WriteLine($"-- {tab} --");

    public void ShowRows(IReadOnlyList<LeaderboardRow> rows, bool hasNextPage)
    {
        // Players choose their names, which must not reach the terminal as escape codes.
        static string Name(LeaderboardRow row) => string.Concat((row.Name ?? row.Player).Where(letter => !char.IsControl(letter)));
        foreach (var row in rows) Console.WriteLine($"{(row.IsOwn ? ">" : " ")} {row.Rank,3}. {Name(row),-20} {row.Score}");
        if (hasNextPage) Console.WriteLine("  There is a next page.");
    }

    public void ShowEmpty() => Console.WriteLine("No scores yet.");

    public void ShowError(string code, string message) => Console.WriteLine($"Error: {message}");

    public void ShowOwnRank(LeaderboardRow? row, int total) =>
        Console.WriteLine(row == null ? "You have no score yet." : $"You are #{row.Rank} of {total}.");

    public void ShowCountdown(TimeSpan? timeLeft)
    {
        if (timeLeft is { } left && (int?)_timeLeft?.TotalHours != (int)left.TotalHours) Console.WriteLine($"The season ends in {left.Days}d {left.Hours}h.");
        _timeLeft = timeLeft;
    }

    public void ShowSeasons(IReadOnlyList<string> closed)
    {
        if (closed.Count > 0) Console.WriteLine($"Earlier seasons: {string.Join(", ", closed)}");
    }

    public void ShowOffline(bool isOffline)
    {
        if (isOffline != _isOffline) Console.WriteLine(isOffline ? "Offline." : "Online again.");
        _isOffline = isOffline;
    }
}
