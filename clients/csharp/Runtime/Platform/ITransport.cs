#nullable enable

using System;

namespace Rankwire
{
    /// <summary>Opens websockets that carry text.</summary>
    public interface ITransport
    {
        /// <summary>Begins to connect. It may call the listener on any thread, and ends with one call of OnClose.</summary>
        ISocket Connect(Uri url, string subprotocol, ISocketListener listener);
    }

    /// <summary>Disposing it drops the connection at once.</summary>
    public interface ISocket : IDisposable
    {
        /// <summary>Sends one message, after those before it. It does not wait.</summary>
        void Send(string text);
    }

    public interface ISocketListener
    {
        void OnOpen();

        void OnMessage(string text);

        /// <summary>The socket has closed, or could not be opened. The reason may be empty.</summary>
        void OnClose(string reason);
    }
}
