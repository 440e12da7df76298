// A live leaderboard in a terminal. The arguments are a name, and the server's URL.

using System;
using System.Globalization;
using System.Linq;
using System.Threading.Tasks;
using Rankwire;

const string Board = "weekly";
var name = args.ElementAtOrDefault(0) ?? "Ada";
var options = new RankwireOptions
{
    Storage = new FolderStorage($"saves/{Uri.EscapeDataString(name)}"),
    OnOutcome = outcome => Console.WriteLine($"The saved score {outcome.Write.Fields["score"]}: {outcome.Error?.Message ?? "sent"}"),
};
await using var client = RankwireClient.Guest(args.ElementAtOrDefault(1) ?? "http://127.0.0.1:7400", name, options);
var view = new ConsoleView();
using var presenter = new LeaderboardPresenter(client, view, Board) { Friends = () => view.Friends };
presenter.Start();

Console.WriteLine("Type a score, or: top, me, friends ID..., next, season [KEY], quit");
var submitting = Task.CompletedTask;
while (Console.ReadLine()?.Trim() is { } line and not "quit")
{
    if (long.TryParse(line, NumberStyles.Integer, CultureInfo.InvariantCulture, out var score)) submitting = SubmitAsync(score);
    else view.Take(line.Split(' ', StringSplitOptions.RemoveEmptyEntries));
}
await Task.WhenAny(submitting, Task.Delay(1000)); // the outbox keeps what has not been answered by then

async Task SubmitAsync(long score)
{
    try
    {
        Console.WriteLine($"Submitted: rank {(await client.SubmitAsync(Board, score)).Rank}, as {client.Identity?.Player}");
    }
    catch (RankwireException error)
    {
        Console.WriteLine(error.Queued ? $"The score {score} is saved, and will be sent later." : error.Message);
    }
}
