#nullable enable

using Newtonsoft.Json.Linq;

namespace Rankwire
{
    public enum ConnectionStatus
    {
        /// <summary>Before first use, and again after an error that no retry can mend.</summary>
        Idle,
        Connecting,
        Connected,
        Reconnecting,
        Closed,
    }

    /// <summary>Who the server took you for.</summary>
    public sealed class Identity
    {
        internal Identity(JToken welcome) =>
            (Role, Player, Tenant) = ((string)welcome["role"]!, (string?)welcome["player"], (string)welcome["tenant"]!);

        /// <summary>"spectator", "player", "server" or "admin".</summary>
        public string Role { get; }

        /// <summary>Null unless the role is "player".</summary>
        public string? Player { get; }

        public string Tenant { get; }
    }
}
