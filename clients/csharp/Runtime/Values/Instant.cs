#nullable enable

using System;

namespace Rankwire
{
    /// <summary>A time in a request: Unix milliseconds, a DateTimeOffset, or ISO 8601 text with an offset.</summary>
    public readonly struct Instant
    {
        internal readonly object Value;

        Instant(object value) => Value = value;

        public static implicit operator Instant(long unixMilliseconds) => new(unixMilliseconds);

        public static implicit operator Instant(DateTimeOffset time) => new(time.ToUnixTimeMilliseconds());

        public static implicit operator Instant(string iso8601) => new(iso8601);
    }
}
