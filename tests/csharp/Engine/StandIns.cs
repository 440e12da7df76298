// The signatures of what the package and its sample use of Unity. None of this is ever run.

using System;
using System.Collections.Generic;

namespace AOT
{
    public class MonoPInvokeCallbackAttribute : Attribute { public MonoPInvokeCallbackAttribute(Type type) { } }
}

namespace UnityEngine
{
    public enum RuntimeInitializeLoadType { SubsystemRegistration }
    public class RuntimeInitializeOnLoadMethodAttribute : Attribute { public RuntimeInitializeOnLoadMethodAttribute(RuntimeInitializeLoadType when) { } }
    public class SerializeField : Attribute { }
    public class MonoBehaviour { }
    public class GameObject { public void SetActive(bool value) { } }
    public class Random { public static int Range(int min, int max) => min; }
    public class Debug { public static void Log(object message) { } public static void LogWarning(object message) { } }
}

namespace UnityEngine.Scripting
{
    public class AlwaysLinkAssemblyAttribute : Attribute { }
    public class PreserveAttribute : Attribute { }
}

namespace UnityEngine.UI
{
    public class Clicked { public void AddListener(Action call) { } }
    public class Chosen { public void AddListener(Action<int> call) { } }
    public class Text { public string text; public bool supportRichText; }
    public class Button { public Clicked onClick; public bool interactable; }

    public class Dropdown
    {
        public int value;
        public Chosen onValueChanged;
        public void ClearOptions() { }
        public void AddOptions(List<string> options) { }
        public void SetValueWithoutNotify(int input) { }
    }
}
