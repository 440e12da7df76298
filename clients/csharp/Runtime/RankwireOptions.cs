#nullable enable

using System;

namespace Rankwire
{
    /// <summary>The settings of a client. It reads them once, when it is made.</summary>
    public sealed class RankwireOptions
    {
        /// <summary>For spectators, guests and the root key.</summary>
        public string? Tenant { get; set; }

        /// <summary>How long a call is retried.</summary>
        public TimeSpan Timeout { get; set; } = TimeSpan.FromSeconds(10);

        /// <summary>
        /// Keeps the outbox and a guest's identity. In Unity it is the game's persistent data. Setting
        /// it turns the outbox on for any token, also for an API key.
        /// </summary>
        public IStorage? Storage { get; set; }

        /// <summary>Set it to false to keep no writes on the device.</summary>
        public bool Outbox { get; set; } = true;

        /// <summary>Whose writes the outbox holds. Otherwise it is the player that the token names.</summary>
        public string? OutboxOwner { get; set; }

        /// <summary>The most writes that may wait in the outbox.</summary>
        public int OutboxLimit { get; set; } = 1000;

        /// <summary>
        /// Hears the answer or the final refusal of each write in the outbox that no call waits for.
        /// Without it, refusals are logged.
        /// </summary>
        public Action<Outcome>? OnOutcome { get; set; }

        public ITransport Transport { get; set; } = Platform.Transport;

        public IScheduler Scheduler { get; set; } = Platform.Scheduler;

        /// <summary>Gets the failures that no caller can be told of, such as an exception in a handler.</summary>
        public Action<string> Log { get; set; } = Platform.Log;

        internal RankwireOptions Checked()
        {
            if (Timeout <= TimeSpan.Zero) throw new RankwireException("bad_request", "Timeout must be above zero");
            if (OutboxLimit < 1) throw new RankwireException("bad_request", "OutboxLimit must be 1 or more");
            return (RankwireOptions)MemberwiseClone();
        }
    }
}
