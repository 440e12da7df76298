using System;
using System.Diagnostics;
using System.Threading.Tasks;
using Rankwire;

static class Check
{
    /// <summary>It ends the process, because the client would log an exception of a handler, and go on.</summary>
    public static void True(bool condition, string complaint)
    {
        if (condition) return;
        Console.Error.WriteLine($"{complaint}\n{new StackTrace(true)}");
        Environment.Exit(1);
    }

    public static void Equal<T>(T expected, T actual) => True(Equals(expected, actual), $"expected {expected}, but got {actual}");

    public static async Task Becomes<T>(T expected, Func<T> actual)
    {
        for (var waited = Stopwatch.StartNew(); !Equals(expected, actual()) && waited.Elapsed.TotalSeconds < 20;) await Task.Delay(2);
        Equal(expected, actual());
    }

    public static async Task<T> Throws<T>(Func<Task> work) where T : Exception
    {
        try
        {
            await work();
        }
        catch (T error)
        {
            return error;
        }
        throw new InvalidOperationException($"there was no {typeof(T).Name}");
    }

    public static async Task Refused(string code, Func<Task> work) => Equal(code, (await Throws<RankwireException>(work)).Code);
}
