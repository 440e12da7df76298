// Calls every generated method with all its arguments, and prints what the typed answers hold.

using System;
using System.Collections;
using System.Collections.Generic;
using System.Linq;
using System.Text.RegularExpressions;
using System.Threading;
using System.Threading.Tasks;
using Newtonsoft.Json.Linq;
using Rankwire;

static class EveryOp
{
    public static async Task RunAsync(string url)
    {
        await using var client = new RankwireClient(url);
        var ops = typeof(RankwireClient).GetMethods().Where(method => method.ReturnType.Name == "Task`1" && method.Name != "CallAsync");
        foreach (var overloads in ops.GroupBy(method => method.Name))
        {
            var method = overloads.OrderBy(each => each.GetParameters().Length).Last();
            var call = (Task)method.Invoke(client, method.GetParameters().Select(each => Sample(each.ParameterType)).ToArray());
            await call;
            Program.Print(Dump(call.GetType().GetProperty("Result").GetValue(call)));
        }
    }

    static object Sample(Type type)
    {
        type = Nullable.GetUnderlyingType(type) ?? type;
        if (type == typeof(string)) return "x";
        if (type == typeof(Score)) return (Score)1.5;
        if (type == typeof(Instant)) return (Instant)DateTimeOffset.FromUnixTimeMilliseconds(5);
        if (type == typeof(CancellationToken)) return CancellationToken.None;
        if (type.IsPrimitive) return Convert.ChangeType(2, type);
        if (typeof(JToken).IsAssignableFrom(type)) return new JObject();
        if (type.IsSubclassOf(typeof(OneOf)))
        {
            var last = type.GenericTypeArguments.Last();
            return type.GetMethod("op_Implicit", new[] { last }).Invoke(null, new[] { Sample(last) });
        }
        if (type == typeof(Dictionary<string, double>)) return new Dictionary<string, double> { ["x"] = 1.5 };
        if (typeof(IEnumerable).IsAssignableFrom(type))
        {
            var items = Array.CreateInstance(type.GetElementType() ?? type.GenericTypeArguments[0], 2);
            for (var index = 0; index < items.Length; index++) items.SetValue(Sample(items.GetType().GetElementType()), index);
            return items;
        }
        var part = Activator.CreateInstance(type);
        foreach (var property in type.GetProperties()) property.SetValue(part, Sample(property.PropertyType));
        return part;
    }

    static JToken Dump(object value) => value switch
    {
        null => JValue.CreateNull(),
        JToken json => json.DeepClone(),
        Score score => score.ToInt64(),
        string or ValueType => new JValue(value),
        IDictionary map => new JObject(map.Keys.Cast<string>().Select(key => new JProperty(key, Dump(map[key])))),
        IEnumerable items => new JArray(items.Cast<object>().Select(Dump)),
        _ => new JObject(value.GetType().GetProperties().Select(each =>
            new JProperty(Regex.Replace(each.Name, "(?<=.)[A-Z]", "_$0").ToLowerInvariant(), Dump(each.GetValue(value))))),
    };
}
