#nullable enable

using System;
using Newtonsoft.Json.Linq;

namespace Rankwire
{
    /// <summary>A write in the outbox.</summary>
    public sealed class PendingWrite
    {
        internal PendingWrite(SavedWrite write)
        {
            Id = write.Id;
            Fields = write.Message;
            Op = (string)Fields["op"]!;
            Fields.Remove("op");
            MadeAt = DateTimeOffset.FromUnixTimeMilliseconds(write.MadeAt);
        }

        public string Id { get; }

        /// <summary>Such as "submit".</summary>
        public string Op { get; }

        /// <summary>As they are sent, such as "board" and "score".</summary>
        public JObject Fields { get; }

        /// <summary>By the device's clock.</summary>
        public DateTimeOffset MadeAt { get; }
    }

    /// <summary>The answer to a write from the outbox, or the error that finally refused it.</summary>
    public sealed class Outcome
    {
        internal Outcome(PendingWrite write, JObject? answer, RankwireException? error) =>
            (Write, Answer, Error) = (write, answer, error);

        public PendingWrite Write { get; }

        public JObject? Answer { get; }

        public RankwireException? Error { get; }
    }
}
