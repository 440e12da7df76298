#nullable enable

using System;
using System.Threading.Tasks;

namespace Rankwire
{
    internal delegate void TokenReply(string? token, RankwireException? error);

    /// <summary>Where a connection gets its tokens. This base has one fixed token, or none.</summary>
    internal class Credentials
    {
        readonly string? _token;

        public Credentials(string? token = null) => _token = token;

        public virtual bool Renews => false;

        /// <summary>Whether a token can be had before there is a link.</summary>
        public virtual bool NeedsLink => false;

        /// <summary>Gives the token that the device has, if that troubles nobody. It may have expired.</summary>
        public virtual void Peek(Action<string?> then) => then(_token);

        public virtual void Get(Link? link, TokenReply then) => then(_token, null);
    }

    /// <summary>Asks the game for each token, on the context that made the client.</summary>
    internal sealed class TokenCallback : Credentials
    {
        readonly Func<Task<string>> _getToken;
        readonly Mailbox _mailbox;
        readonly Action<Action> _onGameContext;
        readonly TimeSpan _timeout;

        public TokenCallback(Func<Task<string>> getToken, Mailbox mailbox, Action<Action> onGameContext, TimeSpan timeout) =>
            (_getToken, _mailbox, _onGameContext, _timeout) = (getToken, mailbox, onGameContext, timeout);

        public override bool Renews => true;

        public override void Peek(Action<string?> then) { }

        /// <summary>A failure is worth a retry, unless it is a RankwireException that is not.</summary>
        public override void Get(Link? link, TokenReply then)
        {
            var isOver = false;
            Task<string>? task = null;
            IDisposable? timer = null;
            timer = _mailbox.After(_timeout, () => End(new TimeoutException("it did not answer")));
            _onGameContext(() => _mailbox.Await(() => task = _getToken(), End));

            void End(Exception? failure)
            {
                if (isOver) return;
                isOver = true;
                timer?.Dispose();
                if (failure == null) then(task!.Result, null);
                else then(null, failure as RankwireException ?? new("unavailable", $"the token callback failed: {failure.Message}", failure));
            }
        }
    }

    /// <summary>A guest stays the same player for as long as the device keeps their token.</summary>
    internal sealed class GuestCredentials : Credentials
    {
        readonly string? _name;
        readonly string? _tenant;
        readonly IStorage _storage;
        readonly string _storedAs;
        readonly Mailbox _mailbox;
        string? _last; // this client's own, whatever another one stores meanwhile

        public GuestCredentials(string? name, string? tenant, IStorage storage, string storedAs, Mailbox mailbox) =>
            (_name, _tenant, _storage, _storedAs, _mailbox) = (name, tenant, storage, storedAs, mailbox);

        public override bool Renews => true;

        public override bool NeedsLink => true;

        public override void Peek(Action<string?> then) => Update(stored => stored, (token, error) =>
        {
            if (error == null) then(token);
        });

        /// <summary>Showing the op `guest` the last token gets a new one for the same player.</summary>
        public override void Get(Link? link, TokenReply then)
        {
            if (_last != null)
            {
                Ask(link!, _last, Keep(_last));
                return;
            }
            Update(stored => stored, (stored, failure) =>
            {
                if (failure != null) then(null, failure);
                else Ask(link!, stored, (token, error) =>
                {
                    if (stored != null && error?.Code is "unauthenticated" or "erased") Ask(link!, null, Keep(stored));
                    else Keep(stored)(token, error);
                });
            });

            TokenReply Keep(string? shown) => (token, error) =>
            {
                if (error != null) then(null, error);
                else if (_last != null) Update(_ => _last = token!, (_, _) => then(token, null));
                else Update(stored => stored == (shown ?? "") ? token! : stored, (stored, failure) =>
                {
                    // If another client has stored a token meanwhile, this device is that guest.
                    _last = stored;
                    if (failure != null || stored == token) then(stored, failure);
                    else Get(link, then);
                });
            };
        }

        void Ask(Link link, string? token, TokenReply then)
        {
            // A new guest belongs to the tenant of the connection, which has no token yet.
            if (token == null && _tenant != null) link.Ask(Request.Of("hello", new Fields { { "tenant", _tenant } }), (_, error) =>
            {
                if (error != null) then(null, error);
                else AskForGuest();
            });
            else AskForGuest();

            void AskForGuest() => link.Ask(
                Request.Of("guest", new Fields { { "name", _name }, { "token", token } }),
                (answer, error) => then((string?)answer?["token"], error));
        }

        void Update(Func<string, string> change, TokenReply then)
        {
            var text = "";
            _mailbox.Await(() => _storage.UpdateAsync(_storedAs, stored => text = change(stored)), failure =>
            {
                if (failure == null) then(text == "" ? null : text, null);
                else then(null, new RankwireException("unavailable", $"the guest's storage failed: {failure.Message}", failure));
            });
        }
    }
}
