#nullable enable

using System;
using System.Collections.Generic;
using Newtonsoft.Json.Linq;

namespace Rankwire
{
    /// <summary>One websocket to the server, from the handshake to its loss.</summary>
    internal sealed class Link : ISocketListener
    {
        readonly Mailbox _mailbox;
        readonly Uri _url;
        readonly IOwner _owner;
        readonly TimeSpan _beat;
        readonly ISocket _socket;
        readonly Dictionary<long, Reply> _asked = new();
        IDisposable _timer;
        long _lastAskedId; // these count down, because the queue's ids count up
        int _quietBeats;
        bool _hasOpened;
        bool _isClosed;

        public Link(Mailbox mailbox, Uri url, RankwireOptions options, IOwner owner)
        {
            (_mailbox, _url, _owner) = (mailbox, url, owner);
            _beat = TimeSpan.FromSeconds(Math.Clamp(options.Timeout.TotalSeconds, 1, 10));
            _socket = options.Transport.Connect(url, "rankwire.v1.json", this);
            _timer = mailbox.After(options.Timeout, () => Lose($"{url} did not answer"));
        }

        /// <summary>It hears nothing after the link has been closed or lost.</summary>
        public interface IOwner
        {
            void OnOpen();

            void OnMessage(JToken message);

            void OnLoss(RankwireException error);
        }

        /// <summary>The latest `hello`. Saying it again changes nothing, so it serves as a ping.</summary>
        Request? Hello { get; set; }

        /// <summary>Sends a request of the link's own, which is never retried.</summary>
        public void Ask(Request request, Reply reply)
        {
            _asked[--_lastAskedId] = reply;
            if (!_isClosed) _socket.Send(request.Numbered(_lastAskedId));
        }

        public void Send(List<string> messages) => _socket.Send($"[{string.Join(",", messages)}]");

        /// <summary>
        /// The server has accepted this `hello`. Websocket pings cannot be seen from here, so after one
        /// whole beat of silence we ask, and after two we give up. Counting beats forgives a paused game.
        /// </summary>
        public void KeepAlive(Request hello)
        {
            Hello = hello;
            _timer.Dispose();
            _timer = _mailbox.After(_beat, () =>
            {
                KeepAlive(Hello);
                if (++_quietBeats == 2) Ask(Hello, (_, _) => { });
                else if (_quietBeats == 3) Lose("the connection has gone silent");
            });
        }

        public void Close()
        {
            _isClosed = true;
            _timer.Dispose();
            _socket.Dispose();
        }

        void ISocketListener.OnOpen() => WhileOpen(() =>
        {
            _hasOpened = true;
            _owner.OnOpen();
        });

        void ISocketListener.OnMessage(string text) => WhileOpen(() =>
        {
            _quietBeats = 0;
            var frame = Wire.Parse(text);
            foreach (var message in frame as JArray ?? (IEnumerable<JToken>)new[] { frame })
            {
                if (!_isClosed) Receive(message);
            }
        });

        void ISocketListener.OnClose(string reason) => WhileOpen(() =>
        {
            var detail = reason == "" ? "" : $" ({reason})";
            Lose(_hasOpened ? $"the connection was lost{detail}" : $"cannot connect to {_url}{detail}; is the server running?");
        });

        void Receive(JToken message)
        {
            var error = message.Get("error") is { } problem ? RankwireException.Read(problem) : null;
            if (message["id"] is { Type: JTokenType.Null }) Lose(error?.Message ?? "the server could not read a frame");
            else if ((long?)message["id"] is long id && _asked.Remove(id, out var reply)) reply(message["ok"], error);
            else _owner.OnMessage(message);
        }

        void WhileOpen(Action action) => _mailbox.Post(() =>
        {
            try
            {
                if (!_isClosed) action();
            }
            catch (Exception error)
            {
                Lose($"cannot read what the server sent ({error.Message})");
            }
        });

        void Lose(string why)
        {
            if (_isClosed) return;
            Close();
            _owner.OnLoss(new RankwireException("unavailable", why));
        }
    }
}
