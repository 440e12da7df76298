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

        public virtual bool CanPeek => true;

        /// <summary>Gives the token that the device has, if any. It may have expired.</summary>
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

        public TokenCallback(Func<Task<string>> getToken, Mailbox mailbox, RankwireOptions options)
        {
            (_getToken, _mailbox, _timeout) = (getToken, mailbox, options.Timeout);
            _onGameContext = new Mailbox(options.Scheduler, options.Log).CaptureContext(); // so that no handler holds it up
        }

        public override bool Renews => true;

        public override bool CanPeek => false;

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
        const int FailedReadsMax = 3; // after these, as where a page is denied storage, the guest lasts only as long as the client

        readonly string? _name;
        readonly RankwireOptions _options;
        readonly string _storedAs;
        readonly Mailbox _mailbox;
        string? _last; // this client's own, whatever another one stores meanwhile
        int _failedReads;

        public GuestCredentials(string? name, RankwireOptions options, string storedAs, Mailbox mailbox) =>
            (_name, _options, _storedAs, _mailbox) = (name, options, storedAs, mailbox);

        public override bool Renews => true;

        public override bool NeedsLink => true;

        public override void Peek(Action<string?> then) => Update(stored => stored, (token, _) => then(token));

        /// <summary>Showing the op `guest` the last token gets a new one for the same player.</summary>
        public override void Get(Link? link, TokenReply then)
        {
            if (_last != null) Ask(link!, _last, Keep(_last));
            else Update(stored => stored, (stored, failure) =>
            {
                if (failure != null && ++_failedReads < FailedReadsMax) then(null, failure);
                else Ask(link!, stored, (token, error) =>
                {
                    if (stored != null && error?.Code is "unauthenticated" or "erased") Ask(link!, null, Keep(stored));
                    else Keep(stored)(token, error);
                });
            });

            // It never overwrites another guest, except the one whom the server has just disowned.
            TokenReply Keep(string? shown) => (token, error) =>
            {
                if (error != null) then(null, error);
                else Update(stored => stored == "" || stored == shown || Owners.PlayerOf(stored) == Owners.PlayerOf(token) ? token! : stored, (stored, failure) =>
                {
                    if (failure != null) _options.Log($"Rankwire: {failure.Message}");
                    if (_last == null && stored != null && stored != token)
                    {
                        _last = stored; // another client was first, so this device is that guest
                        Get(link, then);
                    }
                    else then(_last = token, null);
                });
            };
        }

        void Ask(Link link, string? token, TokenReply then)
        {
            // A new guest belongs to the tenant of the connection, which has no token yet.
            if (token != null || _options.Tenant == null) AskForGuest();
            else link.Ask(Request.Of("hello", new Fields { { "tenant", _options.Tenant } }), (_, error) =>
            {
                if (error != null) then(null, error);
                else AskForGuest();
            });

            void AskForGuest() => link.Ask(
                Request.Of("guest", new Fields { { "name", _name }, { "token", token } }),
                (answer, error) => then((string?)answer?["token"], error));
        }

        void Update(Func<string, string> change, TokenReply then)
        {
            var text = "";
            _mailbox.Await(() => _options.Storage!.UpdateAsync(_storedAs, stored => text = change(stored)), failure =>
            {
                if (failure == null) then(text == "" ? null : text, null);
                else then(null, new RankwireException("unavailable", $"the guest's storage failed: {failure.Message}", failure));
            });
        }
    }
}
