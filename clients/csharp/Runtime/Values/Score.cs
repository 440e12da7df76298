#nullable enable

using System;
using System.Globalization;
using Newtonsoft.Json.Linq;

namespace Rankwire
{
    /// <summary>
    /// A score, which is an exact 64-bit integer or a double. Any number converts to it.
    /// </summary>
    public readonly struct Score : IEquatable<Score>, IFormattable
    {
        readonly long _integer;
        readonly double? _real;

        Score(long integer, double? real) => (_integer, _real) = (integer, real);

        /// <summary>Whether <see cref="ToInt64"/> is exact.</summary>
        public bool IsInteger => _real == null;

        public static implicit operator Score(long value) => new(value, null);

        // Without these, C# would take a ulong through float, or find the choice ambiguous.
        public static implicit operator Score(ulong value) =>
            value <= long.MaxValue ? (long)value : throw new RankwireException("overflow", "a score is at most 2^63 - 1");

        public static implicit operator Score(int value) => (long)value;

        public static implicit operator Score(uint value) => (long)value;

        public static implicit operator Score(ushort value) => (long)value;

        public static implicit operator Score(byte value) => (long)value;

        /// <summary>Past 2^53 a double may have been rounded, so an int64 board refuses it.</summary>
        public static implicit operator Score(double value) =>
            Wire.IsExactInteger(value) ? new Score((long)value, null) : new Score(0, value);

        /// <summary>It keeps the digits that the float shows: 12.3f is 12.3, not 12.300000190734863.</summary>
        public static implicit operator Score(float value) =>
            double.Parse(value.ToString("R", CultureInfo.InvariantCulture), CultureInfo.InvariantCulture);

        public static explicit operator long(Score score) => score.ToInt64();

        public static explicit operator double(Score score) => score.ToDouble();

        public static bool operator ==(Score left, Score right) => left.Equals(right);

        public static bool operator !=(Score left, Score right) => !left.Equals(right);

        /// <summary>A fraction is cut off.</summary>
        public long ToInt64() => _real is double real ? checked((long)real) : _integer;

        public double ToDouble() => _real ?? _integer;

        public bool Equals(Score other) => _integer == other._integer && _real.Equals(other._real);

        public override bool Equals(object? other) => other is Score score && Equals(score);

        public override int GetHashCode() => _real?.GetHashCode() ?? _integer.GetHashCode();

        /// <summary>The same text in every culture.</summary>
        public override string ToString() => ToString(null, CultureInfo.InvariantCulture);

        /// <summary>With a format such as "N0", it is for people, and follows their culture.</summary>
        public string ToString(string? format, IFormatProvider? provider = null)
        {
            provider ??= format == null ? CultureInfo.InvariantCulture : null;
            return _real?.ToString(format ?? "R", provider) ?? _integer.ToString(format, provider);
        }

        internal JToken ToJson() => _real is double real ? Wire.Write(real) : new JValue(_integer);

        /// <summary>An int64 board sends its scores as text.</summary>
        internal static Score Read(JToken json) =>
            json.Type == JTokenType.String ? (Score)(long)json : (Score)(double)json;
    }
}
