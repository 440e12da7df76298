#nullable enable

using System;
using System.Collections.Generic;
using System.Linq;
using UnityEngine;
using UnityEngine.UI;

namespace Rankwire.Samples
{
    /// <summary>A leaderboard in Unity UI. It only draws, and passes on clicks. Set its fields in the inspector.</summary>
    public sealed class LeaderboardPanel : MonoBehaviour, ILeaderboardView
    {
        [SerializeField] Text rows = null!;
        [SerializeField] Text ownRank = null!;
        [SerializeField] Text countdown = null!;
        [SerializeField] GameObject offlineBadge = null!;
        [SerializeField] Button top = null!;
        [SerializeField] Button aroundMe = null!;
        [SerializeField] Button friends = null!;
        [SerializeField] Button nextPage = null!;
        [SerializeField] Dropdown seasons = null!;

        IReadOnlyList<string> _closed = Array.Empty<string>();

        public event Action? TopRequested;
        public event Action? AroundMeRequested;
        public event Action? FriendsRequested;
        public event Action? NextPageRequested;
        public event Action<string?>? SeasonRequested;

        string? ChosenSeason => _closed.ElementAtOrDefault(seasons.value - 1);

        public void ShowLoading(LeaderboardTab tab) => Show("Loading…", hasNextPage: false);

        public void ShowRows(IReadOnlyList<LeaderboardRow> shown, bool hasNextPage) =>
            Show(string.Join("\n", shown.Select(Describe)), hasNextPage);

        public void ShowEmpty() => Show("No scores yet.", hasNextPage: false);

        public void ShowError(string code, string message) => Show(message, hasNextPage: false);

        public void ShowOwnRank(LeaderboardRow? row, int total) =>
            ownRank.text = row == null ? "You have no score yet." : $"You are #{row.Rank:N0} of {total:N0}.";

        public void ShowCountdown(TimeSpan? timeLeft) =>
            countdown.text = timeLeft is TimeSpan left ? $"Ends in {left.Days}d {left:hh\\:mm\\:ss}" : "";

        public void ShowSeasons(IReadOnlyList<string> closed)
        {
            var chosen = ChosenSeason;
            _closed = closed;
            seasons.ClearOptions();
            seasons.AddOptions(closed.Prepend("This season").ToList());
            seasons.SetValueWithoutNotify(closed.ToList().IndexOf(chosen!) + 1);
        }

        public void ShowOffline(bool isOffline) => offlineBadge.SetActive(isOffline);

        static string Describe(LeaderboardRow row)
        {
            var name = string.Concat((row.Name ?? "Guest").Where(letter => !char.IsControl(letter)));
            return $"{(row.IsOwn ? "> " : "")}{row.Rank}. {name}  {row.Score:#,0.##}";
        }

        void Awake()
        {
            rows.supportRichText = false; // players choose their names
            top.onClick.AddListener(() => TopRequested?.Invoke());
            aroundMe.onClick.AddListener(() => AroundMeRequested?.Invoke());
            friends.onClick.AddListener(() => FriendsRequested?.Invoke());
            nextPage.onClick.AddListener(() => NextPageRequested?.Invoke());
            seasons.onValueChanged.AddListener(_ => SeasonRequested?.Invoke(ChosenSeason));
        }

        void Show(string text, bool hasNextPage)
        {
            rows.text = text;
            nextPage.interactable = hasNextPage;
        }
    }
}
