#nullable enable

using System;
using System.Linq;
using System.Text;
using Newtonsoft.Json.Linq;

namespace Rankwire
{
    /// <summary>Gets an answer or an error, once.</summary>
    internal delegate void Reply(JToken? answer, RankwireException? error);

    /// <summary>A request as JSON, without the numbers and times that it gets when it is sent.</summary>
    internal sealed class Request
    {
        static readonly string[] TargetFields = { "tournament", "league", "metric", "bracket", "pool", "board" };

        public Request(JObject message, bool writes = false)
        {
            Wire.Check(message);
            Body = Encoding.UTF8.GetString(Encoding.UTF8.GetBytes(Wire.Format(message))); // replaces half an emoji
            Target = TargetOf(message);
            Writes = writes;
        }

        public string Body { get; }

        /// <summary>The board or other thing on which requests keep their order.</summary>
        public string Target { get; }

        public bool Writes { get; }

        public static Request Of(string op, Fields fields) => new(Message(op, fields.ToJson()));

        public static JObject Message(string op, JObject fields)
        {
            fields.AddFirst(new JProperty("op", op));
            return fields;
        }

        public static string TargetOf(JObject message) =>
            TargetFields.Select(name => message.Get(name)?.ToString()).FirstOrDefault(each => !string.IsNullOrEmpty(each)) ?? "";

        public static string RandomId() => Guid.NewGuid().ToString("N");

        /// <param name="more">Further members, each with a comma before it.</param>
        public string Numbered(long id, string more = "") =>
            FormattableString.Invariant($"{{\"id\":{id}{more},") + Body.Substring(1);
    }

    /// <summary>A request that somebody waits for.</summary>
    internal interface ICall
    {
        /// <summary>Nobody waits any more. Returns what to tell them: the last error, or else the cause.</summary>
        RankwireException GiveUp(RankwireException cause);
    }
}
