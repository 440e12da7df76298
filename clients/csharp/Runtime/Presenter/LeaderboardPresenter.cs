#nullable enable

using System;
using System.Collections.Generic;
using System.Linq;

namespace Rankwire
{
    /// <summary>
    /// Keeps an <see cref="ILeaderboardView"/> up to date with a board. It knows no engine. The view is
    /// called on the synchronization context that calls <see cref="Start"/>.
    /// </summary>
    public sealed class LeaderboardPresenter : IDisposable
    {
        readonly RankwireClient _client;
        readonly ILeaderboardView _view;
        readonly string _board;
        readonly List<IDisposable> _watched = new();
        Action<Action>? _post;
        IDisposable? _tick;
        LeaderboardTab _tab;
        string? _season; // null follows the current one
        string? _me;
        long _offset;
        long _endsAt;
        bool _hasNextPage;
        bool _hasFailed;
        volatile bool _isDisposed;

        public LeaderboardPresenter(RankwireClient client, ILeaderboardView view, string board) =>
            (_client, _view, _board) = (client, view, board);

        /// <summary>The number of rows. Around the player, it is rounded down to an odd number.</summary>
        public int PageSize { get; set; } = 10;

        public string? Scope { get; set; }

        /// <summary>Gives the ids of the player's friends, each time that they are asked for.</summary>
        public Func<IEnumerable<string>> Friends { get; set; } = Array.Empty<string>;

        /// <summary>Shows the top of the current season, and begins to follow the view's requests.</summary>
        public void Start()
        {
            if (_post != null) throw new InvalidOperationException("this presenter has been started already");
            _post = _client.Events.CaptureContext();
            _view.TopRequested += ShowTop;
            _view.AroundMeRequested += ShowAroundMe;
            _view.FriendsRequested += ShowFriends;
            _view.NextPageRequested += ShowNextPage;
            _view.SeasonRequested += ShowSeason;
            _client.StatusChanged += OnStatus;
            Post(() =>
            {
                Reload();
                OnStatus(_client.Status);
            });
        }

        /// <summary>The client stays open.</summary>
        public void Dispose()
        {
            _isDisposed = true;
            _view.TopRequested -= ShowTop;
            _view.AroundMeRequested -= ShowAroundMe;
            _view.FriendsRequested -= ShowFriends;
            _view.NextPageRequested -= ShowNextPage;
            _view.SeasonRequested -= ShowSeason;
            _client.StatusChanged -= OnStatus;
            _post?.Invoke(StopWatching);
        }

        void ShowTop() => Post(() => Choose(LeaderboardTab.Top, _season, 0));

        void ShowAroundMe() => Post(() => Choose(LeaderboardTab.AroundMe, _season, 0));

        void ShowFriends() => Post(() => Choose(LeaderboardTab.Friends, _season, 0));

        void ShowSeason(string? season) => Post(() => Choose(_tab, season, 0));

        void ShowNextPage() => Post(() =>
        {
            if (_hasNextPage) Choose(_tab, _season, _offset + PageSize);
        });

        void Choose(LeaderboardTab tab, string? season, long offset)
        {
            if (season != _season && !string.IsNullOrEmpty(_me)) _view.ShowOwnRank(null, 0);
            (_tab, _season, _offset) = (tab, season, offset);
            Reload();
        }

        void OnStatus(ConnectionStatus status)
        {
            if (_isDisposed) return;
            _view.ShowOffline(status is ConnectionStatus.Reconnecting or ConnectionStatus.Closed);
            if (status != ConnectionStatus.Connected) return;
            if (_hasFailed) Reload();
            else if (_me == null) WatchOwn();
        }

        void Reload()
        {
            StopWatching();
            (_me, _hasNextPage, _hasFailed) = (null, false, false);
            _view.ShowLoading(_tab);
            Follow(_client.WatchSeasonInfo(_board, season: _season), season =>
            {
                _endsAt = _season == null ? season.EndsAt : 0;
                CountDown();
            });
            Follow(_client.WatchHistory(_board, scope: Scope), history => _view.ShowSeasons(history.Seasons.Select(each => each.Season).ToList()));
            if (_tab == LeaderboardTab.Top) Follow(_client.WatchTop(_board, limit: PageSize, offset: _offset, season: _season, scope: Scope), page =>
            {
                if (page.Entries.Count == 0 && _offset > 0) Choose(_tab, _season, 0); // as when the season has turned
                else ShowEntries(page.Entries, page.Next != null);
            });
            WatchOwn();
        }

        /// <summary>These wait for a connection, which tells a guest their own id.</summary>
        void WatchOwn()
        {
            if (_client.Identity is not { } identity) return;
            var me = identity.Player;
            _me = me ?? "";
            if (me != null) Follow(_client.WatchRank(_board, season: _season, scope: Scope), standing =>
                _view.ShowOwnRank(standing.Entry is { } entry ? Row(entry) : null, standing.Total));

            if (_tab == LeaderboardTab.AroundMe)
            {
                var around = _client.WatchAround(_board, radius: (PageSize - 1) / 2, season: _season, scope: Scope);
                Follow(around, neighbours => ShowEntries(neighbours.Entries, hasNextPage: false));
            }
            else if (_tab == LeaderboardTab.Friends)
            {
                var players = (me == null ? Friends() : Friends().Prepend(me)).Distinct();
                Follow(_client.WatchSubset(_board, players, season: _season, scope: Scope), friends =>
                {
                    if (friends.Entries.Count <= _offset && _offset > 0) Choose(_tab, _season, 0);
                    else ShowEntries(friends.Entries.Skip((int)_offset).Take(PageSize).ToList(), friends.Entries.Count > _offset + PageSize);
                });
            }
        }

        void Follow<T>(LiveView<T> live, Action<T> show) where T : class
        {
            _watched.Add(live);
            live.Failed += error =>
            {
                if (_isDisposed) return;
                StopWatching();
                _hasFailed = true;
                _view.ShowError(error.Code, error.Message);
            };
            live.Changed += answer =>
            {
                if (!_isDisposed) show(answer);
            };
        }

        void StopWatching()
        {
            foreach (var live in _watched) live.Dispose();
            _watched.Clear();
            _tick?.Dispose();
        }

        void ShowEntries(IReadOnlyList<Entry> entries, bool hasNextPage)
        {
            _hasNextPage = hasNextPage;
            if (entries.Count == 0) _view.ShowEmpty();
            else _view.ShowRows(entries.Select(Row).ToList(), hasNextPage);
        }

        LeaderboardRow Row(Entry entry) =>
            new(entry.Position ?? entry.Rank, entry.Player, entry.Name, entry.Score, entry.Player == _client.Identity?.Player);

        /// <summary>It goes by the server's time, because players set their own clocks.</summary>
        void CountDown()
        {
            _tick?.Dispose();
            if (_endsAt == 0 || _client.ServerTime is not { } now)
            {
                _view.ShowCountdown(null);
                return;
            }
            var leftMs = Math.Max(0, _endsAt - now.ToUnixTimeMilliseconds());
            _view.ShowCountdown(TimeSpan.FromSeconds((leftMs + 999) / 1000));
            if (leftMs > 0 && _client.Status != ConnectionStatus.Closed) _tick = _client.Events.After(TimeSpan.FromMilliseconds(1 + (leftMs - 1) % 1000), () => Post(CountDown));
        }

        void Post(Action action) => _post?.Invoke(() =>
        {
            if (!_isDisposed) action();
        });
    }
}
