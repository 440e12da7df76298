// The arguments are a culture, and then the name of a check with its settings as JSON. With no
// check, the program is steered through its input.

using System;
using System.Globalization;
using System.IO;
using System.Runtime.InteropServices;
using System.Text;
using System.Threading.Tasks;
using Newtonsoft.Json;
using Newtonsoft.Json.Linq;

static class Program
{
    static readonly TextWriter Output = TextWriter.Synchronized(new StreamWriter(Console.OpenStandardOutput()) { AutoFlush = true });

    static async Task Main(string[] args)
    {
        CultureInfo.CurrentCulture = CultureInfo.DefaultThreadCurrentCulture = new CultureInfo(args[0]);
        Check.Equal("1,5", 1.5.ToString());
        if (args.Length == 1) await Steered.RunAsync(new StreamReader(Console.OpenStandardInput(), Encoding.UTF8));
        else if (args[1] == nameof(EveryOp)) await EveryOp.RunAsync((string)Parse(args[2])["url"]);
        else MainThread.Run(() => (Task)typeof(Checks).GetMethod(args[1]).Invoke(new Checks(Parse(args[2])), null));
        if (Type.GetType("Mono.Runtime") != null) _exit(0); // its own shutdown sometimes hangs in the thread pool
    }

    [DllImport("libc")]
    static extern void _exit(int status);

    public static JToken Parse(string text) =>
        JToken.ReadFrom(new JsonTextReader(new StringReader(text)) { DateParseHandling = DateParseHandling.None });

    public static void Print(JToken json) => Output.WriteLine(json.ToString(Formatting.None));
}
