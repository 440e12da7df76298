#nullable enable

using System;
using Newtonsoft.Json.Linq;

namespace Rankwire
{
    /// <summary>A refused request. Programs branch on <see cref="Code"/>. The message gives the cause and the remedy.</summary>
    public sealed class RankwireException : Exception
    {
        public RankwireException(string code, string message, Exception? cause = null) : base(message, cause)
        {
            Code = code;
            Retry = code is "rate_limited" or "overloaded" or "unavailable";
        }

        /// <summary>Such as "not_found" or "closed". A newer server may have more.</summary>
        public string Code { get; }

        /// <summary>Whether the same call may succeed later.</summary>
        public bool Retry { get; internal set; }

        /// <summary>How long the server asked to be left alone, if it did.</summary>
        public TimeSpan? RetryAfter { get; private set; }

        /// <summary>Whether this write may have been applied.</summary>
        public bool Unsure { get; internal set; }

        /// <summary>Whether this write is in the outbox, which will send it.</summary>
        public bool Queued { get; private set; }

        internal static RankwireException Read(JToken problem) =>
            new((string)problem["code"]!, (string)problem["message"]!)
            {
                Retry = (bool?)problem["retry"] ?? false,
                RetryAfter = (double?)problem["retry_after_ms"] is double ms ? TimeSpan.FromMilliseconds(ms) : null,
                Unsure = (bool?)problem["unsure"] ?? false,
            };

        internal JObject ToJson() => new() { ["code"] = Code, ["message"] = Message, ["retry"] = Retry, ["unsure"] = Unsure };

        /// <summary>A copy for one caller. For a write, it adds whether that may have been applied.</summary>
        internal RankwireException For(bool writes, bool unsure, string advice = "")
        {
            var fate = unsure ? "may or may not have been applied" : "was not applied";
            return new RankwireException(Code, writes ? $"{Message} (the write {fate}){advice}" : Message, InnerException)
            {
                Retry = Retry,
                RetryAfter = RetryAfter,
                Unsure = writes && unsure,
            };
        }

        internal RankwireException ForQueuedWrite() =>
            new(Code, $"{Message} (the write is in the outbox, and will be sent later)", InnerException)
            {
                Retry = false,
                Unsure = true,
                Queued = true,
            };
    }
}
