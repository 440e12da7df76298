#nullable enable

using System;
using System.Threading.Tasks;

namespace Rankwire
{
    /// <summary>Durable texts, by name. Except on WebGL, the client calls it on a worker thread.</summary>
    public interface IStorage
    {
        /// <summary>
        /// Replaces a text with what <paramref name="change"/> makes of it, so that no other update comes
        /// in between. A text that does not exist is "". If the change throws, nothing is changed, and
        /// the task fails.
        /// </summary>
        Task UpdateAsync(string name, Func<string, string> change);
    }
}
