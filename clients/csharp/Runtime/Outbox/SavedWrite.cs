#nullable enable

using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using Newtonsoft.Json.Linq;

namespace Rankwire
{
    /// <summary>A write as it is stored. docs/offline.md describes the format.</summary>
    internal struct SavedWrite
    {
        public string Id;
        public string Request; // as JSON, with a `key`
        public long MadeAt; // by the device's clock
        public string? Owner;
        public long? Skew; // what to add to `MadeAt` to get the server's time
        public string? Caller; // who the server took its maker for
        public bool IsUndated; // it follows a write that starts a season, and belongs to that one
        public bool MaybeSent; // at any time since it was made
        public long? SentAt; // the server's time before it was first sent
        public RankwireException? Refusal; // its final answer, which the game may not have heard yet

        public JObject Message => (JObject)Wire.Parse(Request);

        public static SavedWrite Read(JToken json)
        {
            var write = new SavedWrite
            {
                Id = (string?)json["id"] ?? "",
                Request = (string?)json["request"] ?? "{}",
                MadeAt = (long)json["made_at"]!,
                Owner = (string?)json["owner"],
                Skew = (long?)json["skew"],
                Caller = (string?)json["caller"],
                IsUndated = (bool?)json["undated"] ?? false,
                SentAt = (long?)json["sent_at"],
                Refusal = json.Get("refusal") is { } problem ? RankwireException.Read(problem) : null,
            };
            return write.Message["op"] != null ? write : throw new InvalidDataException("it is damaged");
        }

        public JObject ToJson() => new Fields
        {
            { "id", Id }, { "request", Request }, { "made_at", MadeAt }, { "owner", Owner },
            { "skew", Skew }, { "caller", Caller }, { "undated", IsUndated ? true : null },
            { "sent_at", SentAt }, { "refusal", Refusal?.ToJson() },
        }.ToJson();

        public void MarkSent(Terms terms)
        {
            Skew ??= terms.Clock.SkewMs;
            Caller ??= terms.Caller;
            SentAt ??= MaybeSent ? Math.Max(0, MadeAt + Skew.Value) : terms.Clock.EarliestMs;
        }
    }

    /// <summary>What a client has learnt since it last saved. All owners share one text for each server and tenant.</summary>
    internal sealed class Changes
    {
        public const int CharactersMax = 1 << 22;
        const int Format = 1;
        const int MarkedAhead = 32; // a write that is marked as sent can expire, so a backlog is marked bit by bit

        public IReadOnlyList<string> Owners = Array.Empty<string>();
        public List<SavedWrite> Added = new();
        public Dictionary<string, RankwireException> Refused = new();
        public HashSet<string> Ended = new();
        public Terms? Terms; // if the writes are about to be sent
        public int Limit;

        /// <summary>Returns the new text, and gives the owners' writes. Added writes that do not fit are left out.</summary>
        public string Apply(string text, out List<SavedWrite> own)
        {
            var kept = Parse(text).Where(write => !Ended.Contains(write.Id)).ToLookup(write => Owners.Contains(write.Owner));
            own = kept[true].ToList();
            var room = CharactersMax - own.Sum(write => write.Request.Length);
            var known = new HashSet<string>(own.Select(write => write.Id)); // an update that failed may still have taken effect
            foreach (var write in Added.Where(write => !known.Contains(write.Id)))
            {
                if (own.Count >= Limit || write.Request.Length > room) continue;
                room -= write.Request.Length;
                own.Add(write);
            }
            own = Updated(own).ToList();
            var all = new JArray(kept[false].Concat(own).Select(write => write.ToJson()));
            return all.Count == 0 ? "" : Wire.Format(new JObject { ["format"] = Format, ["writes"] = all });
        }

        IEnumerable<SavedWrite> Updated(List<SavedWrite> own)
        {
            var started = new HashSet<string>(); // targets, and "*" for a league, whose divisions we do not know
            for (var index = 0; index < own.Count; index++)
            {
                var write = own[index];
                if (write.Owner is null or Rankwire.Owners.NewGuest) write.Owner = Owners[Owners.Count - 1];
                if (Refused.TryGetValue(write.Id, out var refusal)) write.Refusal ??= refusal;
                var message = write.Message;
                var (op, target) = ((string?)message["op"], Request.TargetOf(message));
                write.IsUndated |= started.Contains(target) || (started.Contains("*") && message["board"] != null);
                if (op is "season.roll" or "league.roll" or "tournament.create") started.Add(target);
                if (op is "league.roll") started.Add("*");
                if (Terms != null && index < MarkedAhead) write.MarkSent(Terms);
                yield return write;
            }
        }

        static IEnumerable<SavedWrite> Parse(string text)
        {
            if (text == "") return Array.Empty<SavedWrite>();
            var stored = Wire.Parse(text);
            if ((int?)stored["format"] != Format) throw new InvalidDataException($"it has the format {stored["format"]}; upgrade this client");
            return stored["writes"]!.Select(SavedWrite.Read);
        }
    }
}
