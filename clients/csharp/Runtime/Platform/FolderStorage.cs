#nullable enable

using System;
using System.Diagnostics;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Security.Cryptography;
using System.Text;
using System.Threading;
using System.Threading.Tasks;

namespace Rankwire
{
    /// <summary>Keeps each text in a file. Several clients and processes may share the folder.</summary>
    public sealed class FolderStorage : IStorage
    {
        static readonly TimeSpan LockWait = TimeSpan.FromSeconds(10);
        static readonly object Gate = new(); // a lock on a file belongs to the whole process

        readonly string _folder;

        /// <param name="folder">It is created if it does not exist.</param>
        public FolderStorage(string folder) => _folder = Path.GetFullPath(folder);

        public Task UpdateAsync(string name, Func<string, string> change) => Task.Run(() =>
        {
            Directory.CreateDirectory(_folder);
            var stem = Path.Combine(_folder, Digest(name));
            lock (Gate)
            {
                using var held = Lock(stem + ".flock");
                var file = stem + ".json";
                var old = File.Exists(file) ? File.ReadAllText(file) : "";
                var text = change(old);
                if (text != old) Replace(file, stem + ".draft", text);
            }
        });

        static string Digest(string name)
        {
            using var sha256 = SHA256.Create();
            var bytes = sha256.ComputeHash(Encoding.UTF8.GetBytes(name)).Take(16);
            return string.Concat(bytes.Select(each => each.ToString("x2", CultureInfo.InvariantCulture)));
        }

        static FileStream Lock(string path)
        {
            for (var waited = Stopwatch.StartNew(); ; Thread.Sleep(5))
            {
                FileStream? held = null;
                try
                {
                    held = new FileStream(path, FileMode.OpenOrCreate, FileAccess.ReadWrite, FileShare.None);
#pragma warning disable CA1416
                    held.Lock(0, 1); // on Mono, FileShare keeps out no other process
#pragma warning restore CA1416
                    return held;
                }
                catch (PlatformNotSupportedException) when (held != null)
                {
                    return held; // this is .NET on macOS, where FileShare is enough
                }
                catch (IOException)
                {
                    held?.Dispose();
                    if (waited.Elapsed > LockWait) throw;
                }
            }
        }

        static void Replace(string file, string draft, string text)
        {
            File.WriteAllText(draft, text);
            Sync(draft);
            if (File.Exists(file)) File.Replace(draft, file, null);
            else File.Move(draft, file);
            Sync(file); // .NET cannot sync a folder, but journalling file systems now commit the rename
        }

        static void Sync(string file)
        {
            using var stream = new FileStream(file, FileMode.Open, FileAccess.Write, FileShare.Read);
            stream.Flush(flushToDisk: true);
        }
    }
}
