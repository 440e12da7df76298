#nullable enable

namespace Rankwire
{
    /// <summary>A field that takes values of several types. Each of them converts to it.</summary>
    public abstract class OneOf
    {
        private protected OneOf(object? value) => Value = value;

        public object? Value { get; }
    }

    /// <inheritdoc/>
    public sealed class OneOf<A, B> : OneOf
    {
        OneOf(object? value) : base(value) { }

        public static implicit operator OneOf<A, B>(A value) => new(value);

        public static implicit operator OneOf<A, B>(B value) => new(value);
    }

    /// <inheritdoc/>
    public sealed class OneOf<A, B, C> : OneOf
    {
        OneOf(object? value) : base(value) { }

        public static implicit operator OneOf<A, B, C>(A value) => new(value);

        public static implicit operator OneOf<A, B, C>(B value) => new(value);

        public static implicit operator OneOf<A, B, C>(C value) => new(value);
    }
}
