#nullable enable

using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;
using Newtonsoft.Json;
using Newtonsoft.Json.Linq;

namespace Rankwire
{
    /// <summary>Decides whose writes an outbox holds. That must work with no server.</summary>
    internal sealed class Owners
    {
        public const string NewGuest = "guest"; // owns what is played before the device's first token
        const string ApiKey = "key";

        readonly string? _named;
        readonly bool _isGuest;
        readonly bool _takesKeys;

        public Owners(string? named, bool isGuest, bool takesKeys) => (_named, _isGuest, _takesKeys) = (named, isGuest, takesKeys);

        /// <summary>Null until it is known, and empty if nothing is to be saved. The last is signed in now.</summary>
        public IReadOnlyList<string>? Names { get; private set; }

        /// <summary>The token is not verified. The server does that before anything is sent.</summary>
        public static string? PlayerOf(string? token) =>
            ClaimsOf(token) is { } claims && claims["sub"] != null && claims["spectate"] == null
                ? Wire.Format(new JArray(claims["iss"]!, claims["tenant"]!, claims["sub"]!))
                : null;

        /// <summary>Returns false if the token is not that of the player whose writes these are.</summary>
        public bool Take(string? token)
        {
            var names = NamesFor(token);
            if (Names is { Count: > 0 } && !_isGuest && !Names.SequenceEqual(names)) return false;
            Names = names;
            return true;
        }

        string[] NamesFor(string? token)
        {
            var player = PlayerOf(token);
            if (_named != null) return new[] { Wire.Format(new JArray(_named)) };
            if (_isGuest) return (Names ?? new[] { NewGuest }).Append(player ?? NewGuest).Distinct().ToArray();
            if (player != null) return new[] { player };
            return _takesKeys && !string.IsNullOrEmpty(token) && ClaimsOf(token) == null ? new[] { ApiKey } : Array.Empty<string>();
        }

        static JObject? ClaimsOf(string? token)
        {
            if (token?.Split('.') is not { Length: 3 } parts) return null;
            var base64 = parts[1].Replace('-', '+').Replace('_', '/').PadRight((parts[1].Length + 3) / 4 * 4, '=');
            try
            {
                return Wire.Parse(Encoding.UTF8.GetString(Convert.FromBase64String(base64))) as JObject;
            }
            catch (Exception error) when (error is FormatException or JsonException)
            {
                return null;
            }
        }
    }
}
