#nullable enable

using System;
using System.Collections.Generic;

namespace Rankwire
{
    public enum LeaderboardTab
    {
        Top,
        AroundMe,
        Friends,
    }

    /// <summary>
    /// A leaderboard on the screen. It draws what it is told, and reports what the player asks for. It
    /// knows nothing of the network.
    /// </summary>
    public interface ILeaderboardView
    {
        event Action TopRequested;

        event Action AroundMeRequested;

        event Action FriendsRequested;

        event Action NextPageRequested;

        /// <summary>Its argument is a key from <see cref="ShowSeasons"/>, or null for the current season.</summary>
        event Action<string?> SeasonRequested;

        /// <summary>This and the next three replace each other.</summary>
        void ShowLoading(LeaderboardTab tab);

        void ShowRows(IReadOnlyList<LeaderboardRow> rows, bool hasNextPage);

        void ShowEmpty();

        /// <summary>The next request of the player tries again.</summary>
        void ShowError(string code, string message);

        /// <summary>The row is null if the player has no score.</summary>
        void ShowOwnRank(LeaderboardRow? row, int total);

        /// <summary>It is called every second. The time is null if the season has no end, or is not the current one.</summary>
        void ShowCountdown(TimeSpan? timeLeft);

        /// <summary>The keys of the latest closed seasons, newest first.</summary>
        void ShowSeasons(IReadOnlyList<string> closed);

        /// <summary>While it is true, the rows may be out of date.</summary>
        void ShowOffline(bool isOffline);
    }

    public sealed class LeaderboardRow
    {
        public LeaderboardRow(int rank, string player, string? name, Score score, bool isOwn) =>
            (Rank, Player, Name, Score, IsOwn) = (rank, player, name, score, isOwn);

        /// <summary>Among friends, it counts only them.</summary>
        public int Rank { get; }

        public string Player { get; }

        /// <summary>Players choose it, so show it as plain text.</summary>
        public string? Name { get; }

        public Score Score { get; }

        public bool IsOwn { get; }
    }
}
