#nullable enable

using System;

namespace Rankwire
{
    /// <summary>What clients use unless their options say otherwise. In Unity, the package sets these at start-up.</summary>
    public static class Platform
    {
        public static ITransport Transport { get; set; } = new WebSocketTransport();

        public static IScheduler Scheduler { get; set; } = new ThreadPoolScheduler();

        /// <summary>If there is one, players have an outbox by default.</summary>
        public static IStorage? Storage { get; set; }

        public static Action<string> Log { get; set; } = message => Console.Error.WriteLine(message);
    }
}
