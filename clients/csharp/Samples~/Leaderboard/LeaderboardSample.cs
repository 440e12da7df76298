#nullable enable

using System;
using UnityEngine;

namespace Rankwire.Samples
{
    /// <summary>Signs in as a guest, and connects a <see cref="LeaderboardPanel"/> to a board.</summary>
    public sealed class LeaderboardSample : MonoBehaviour
    {
        [SerializeField] string url = "http://127.0.0.1:7400";
        [SerializeField] string board = "weekly";
        [SerializeField] string playerName = "Ada";
        [SerializeField] string[] friends = Array.Empty<string>();
        [SerializeField] LeaderboardPanel panel = null!;

        RankwireClient? _client;
        LeaderboardPresenter? _presenter;

        /// <summary>Give this to a button.</summary>
        public async void SubmitRandomScore()
        {
            try
            {
                var submitted = await _client!.SubmitAsync(board, UnityEngine.Random.Range(1, 1000));
                Debug.Log($"Rank {submitted.Rank}");
            }
            catch (RankwireException error) when (error.Queued)
            {
                Debug.Log("The score is saved, and will be sent when the server is back.");
            }
        }

        void Start()
        {
            _client = RankwireClient.Guest(url, playerName);
            _presenter = new LeaderboardPresenter(_client, panel, board) { Friends = () => friends };
            _presenter.Start();
        }

        void OnDestroy()
        {
            _presenter?.Dispose();
            _client?.Dispose();
        }
    }
}
