#nullable enable

using System;
using System.IO;
using System.Net.WebSockets;
using System.Text;
using System.Threading;
using System.Threading.Tasks;

namespace Rankwire
{
    /// <summary>The transport for everything but WebGL.</summary>
    public sealed class WebSocketTransport : ITransport
    {
        readonly Action<ClientWebSocketOptions>? _configure;

        /// <param name="configure">Sets up each socket, for example with a proxy or a header.</param>
        public WebSocketTransport(Action<ClientWebSocketOptions>? configure = null) => _configure = configure;

        public ISocket Connect(Uri url, string subprotocol, ISocketListener listener)
        {
            var websocket = new ClientWebSocket();
            websocket.Options.AddSubProtocol(subprotocol);
            if (url.IsLoopback) websocket.Options.Proxy = null;
            _configure?.Invoke(websocket.Options);
            var socket = new Socket(websocket);
            _ = socket.RunAsync(url, listener);
            return socket;
        }

        sealed class Socket : ISocket
        {
            readonly ClientWebSocket _websocket;
            readonly CancellationTokenSource _dropped = new();
            Task _sending = Task.CompletedTask;

            public Socket(ClientWebSocket websocket) => _websocket = websocket;

            public void Send(string text) => _sending = SendAfterAsync(_sending, Encoding.UTF8.GetBytes(text));

            public void Dispose() => _dropped.Cancel();

            public async Task RunAsync(Uri url, ISocketListener listener)
            {
                string reason;
                try
                {
                    await _websocket.ConnectAsync(url, _dropped.Token).ConfigureAwait(false);
                    listener.OnOpen();
                    await ReceiveAsync(listener).ConfigureAwait(false);
                    reason = _websocket.CloseStatusDescription ?? "";
                }
                catch (Exception error)
                {
                    reason = error.GetBaseException().Message;
                }
                _websocket.Dispose();
                listener.OnClose(reason);
            }

            async Task ReceiveAsync(ISocketListener listener)
            {
                var buffer = new ArraySegment<byte>(new byte[16 * 1024]);
                var message = new MemoryStream();
                while (true)
                {
                    var part = await _websocket.ReceiveAsync(buffer, _dropped.Token).ConfigureAwait(false);
                    if (part.MessageType == WebSocketMessageType.Close) return;
                    message.Write(buffer.Array!, 0, part.Count);
                    if (!part.EndOfMessage) continue;
                    listener.OnMessage(Encoding.UTF8.GetString(message.GetBuffer(), 0, (int)message.Length));
                    message.SetLength(0);
                }
            }

            /// <summary>A ClientWebSocket allows one send at a time.</summary>
            async Task SendAfterAsync(Task earlier, byte[] text)
            {
                await earlier.ConfigureAwait(false);
                try
                {
                    var bytes = new ArraySegment<byte>(text);
                    await _websocket.SendAsync(bytes, WebSocketMessageType.Text, true, _dropped.Token).ConfigureAwait(false);
                }
                catch (Exception)
                {
                    _dropped.Cancel(); // the receiver then reports the loss
                }
            }
        }
    }
}
