#nullable enable

using System;
using System.Collections;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Linq;
using Newtonsoft.Json;
using Newtonsoft.Json.Linq;

namespace Rankwire
{
    /// <summary>A class that a request can hold.</summary>
    internal interface IRequestPart
    {
        Fields ToFields();
    }

    /// <summary>The fields of a request, as a collection initializer. Null ones are left out.</summary>
    internal sealed class Fields : IEnumerable
    {
        readonly List<(string Name, object Value)> _given = new();

        public void Add(string name, object? value)
        {
            if (value != null) _given.Add((name, value));
        }

        public JObject ToJson() => new(_given.Select(each => new JProperty(each.Name, Wire.Write(each.Value))));

        IEnumerator IEnumerable.GetEnumerator() => _given.GetEnumerator();
    }

    /// <summary>
    /// Values to and from JSON. Only Json.NET's reader, writer and tokens are used. Its serializer
    /// needs reflection, which code stripping breaks, and follows the game's own default settings.
    /// </summary>
    internal static class Wire
    {
        const int DepthMax = 100;
        const double ExactMax = 1L << 53;

        public static bool IsExactInteger(double value) => Math.Abs(value) < ExactMax && value == Math.Floor(value);

        public static JToken Parse(string text)
        {
            // The key of a season may look like a date, and must go back unchanged.
            using var reader = new JsonTextReader(new StringReader(text))
            {
                DateParseHandling = DateParseHandling.None,
                MaxDepth = 4 * DepthMax,
            };
            return JToken.ReadFrom(reader);
        }

        public static string Format(JToken json)
        {
            using var text = new StringWriter(CultureInfo.InvariantCulture);
            json.WriteTo(new JsonTextWriter(text), Array.Empty<JsonConverter>());
            return text.ToString();
        }

        /// <summary>Refuses what JSON lacks. Json.NET would write NaN as text.</summary>
        public static void Check(JToken json, int depthLeft = DepthMax)
        {
            if (depthLeft == 0) throw new RankwireException("bad_request", "a request is nested too deeply");
            if (json is JValue { Value: double or float } number && !double.IsFinite((double)number))
            {
                throw new RankwireException("bad_request", $"`{json.Path}` is not a finite number");
            }
            foreach (var child in json.Children()) Check(child, child is JProperty ? depthLeft : depthLeft - 1);
        }

        public static JToken Write(object? value) => value switch
        {
            null => JValue.CreateNull(),
            JToken json => json.DeepClone(),
            double number when IsExactInteger(number) => new JValue((long)number),
            Score score => score.ToJson(),
            Instant instant => Write(instant.Value),
            OneOf choice => Write(choice.Value),
            IRequestPart part => part.ToFields().ToJson(),
            string text => new JValue(text),
            IDictionary map => new JObject(map.Keys.Cast<string>().Select(key => new JProperty(key, Write(map[key])))),
            IEnumerable items => new JArray(items.Cast<object?>().Select(Write)),
            _ => new JValue(value),
        };

        /// <summary>Returns null for a field that is absent or null.</summary>
        public static JToken? Get(this JToken json, string name) =>
            json[name] is { Type: not JTokenType.Null } value ? value : null;

        public static IReadOnlyList<T> List<T>(JToken? json, Func<JToken, T> read) =>
            json == null ? Array.Empty<T>() : json.Select(read).ToArray();

        public static IReadOnlyDictionary<string, T> Map<T>(JToken? json, Func<JToken, T> read) =>
            ((JObject?)json ?? new JObject()).Properties().ToDictionary(each => each.Name, each => read(each.Value));
    }
}
