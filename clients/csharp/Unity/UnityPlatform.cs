#nullable enable

#if UNITY_2021_3_OR_NEWER
using UnityEngine;
using UnityEngine.Scripting;

// No scene refers to this assembly, so the linker would otherwise leave it out.
[assembly: AlwaysLinkAssembly]

namespace Rankwire
{
    /// <summary>Gives every client the engine's log and storage, and on WebGL the browser's sockets and timers.</summary>
    internal static class UnityPlatform
    {
        [Preserve]
        [RuntimeInitializeOnLoadMethod(RuntimeInitializeLoadType.SubsystemRegistration)]
        static void Install()
        {
            Platform.Log = Debug.LogWarning;
#if UNITY_WEBGL && !UNITY_EDITOR
            var browser = new Browser();
            Platform.Transport = browser;
            Platform.Scheduler = browser;
            Platform.Storage = browser;
#else
            Platform.Storage = new FolderStorage(System.IO.Path.Combine(Application.persistentDataPath, "Rankwire"));
#endif
        }
    }
}
#endif
