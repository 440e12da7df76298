#nullable enable

using System;
using System.Diagnostics;
using Newtonsoft.Json.Linq;

namespace Rankwire
{
    /// <summary>What the server has said in answer to a `hello`.</summary>
    internal sealed class Terms
    {
        public readonly string Writer;
        public readonly string Caller;
        public readonly int FrameBytes;
        public readonly int FrameRequests;
        public readonly int InFlight;
        public readonly long? ExpiresInMs;
        public readonly ServerClock Clock;

        public Terms(JToken json)
        {
            Writer = (string)json["writer"]!;
            Caller = (string?)json["caller"] ?? "";
            FrameBytes = (int)json["frame_bytes"]!;
            FrameRequests = (int)json["frame_requests"]!;
            InFlight = (int)json["in_flight"]!;
            ExpiresInMs = (long?)json["expires_in_ms"];
            Clock = new ServerClock((long?)json["now"] ?? 0);
        }
    }

    /// <summary>
    /// The server's time, as far as a device can tell. It counts on with two clocks, because neither is
    /// enough: players set the wall clock, and the steady clock may stop while the device sleeps.
    /// </summary>
    internal sealed class ServerClock
    {
        readonly long _nowMs;
        readonly long _wallMs = WallMs;
        readonly Stopwatch _steady = Stopwatch.StartNew();

        public ServerClock(long nowMs) => _nowMs = nowMs;

        public static long WallMs => DateTimeOffset.UtcNow.ToUnixTimeMilliseconds();

        public long EarliestMs => _nowMs + Math.Max(0, Math.Min(WallMs - _wallMs, _steady.ElapsedMilliseconds));

        public long LatestMs => _nowMs + Math.Max(WallMs - _wallMs, _steady.ElapsedMilliseconds);

        public long SkewMs => LatestMs - WallMs;
    }
}
