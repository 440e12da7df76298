// The browser's side of Browser.cs. It is ES5, which is all that Unity 2021 accepts in a plug-in.

var RankwireLibrary = {
  $Rankwire: {
    OPENED: 0,
    TEXT: 1,
    ENDED: 2,
    FAILED: 3,
    receiver: 0,
    jobs: {},
    database: null,

    tell: function (job, news, text) {
      if (!Rankwire.jobs[job]) return;
      if (news >= Rankwire.ENDED) delete Rankwire.jobs[job];
      var size = lengthBytesUTF8(text) + 1;
      var pointer = _malloc(size);
      var receiver = Rankwire.receiver;
      stringToUTF8(text, pointer, size);
      try {
        {{{ makeDynCall('viii', 'receiver') }}}(job, news, pointer);
      } finally {
        _free(pointer);
      }
    },

    openDatabase: function () {
      return new Promise(function (resolve, reject) {
        var request = indexedDB.open("rankwire", 1);
        request.onupgradeneeded = function () { request.result.createObjectStore("texts"); };
        request.onerror = function () { reject(request.error); };
        request.onsuccess = function () {
          request.result.onversionchange = function () { request.result.close(); };
          resolve(request.result);
        };
      });
    },

    // C# answers the old text at once, with RankwireStore, while the transaction is still open.
    replace: function (database, job, name) {
      return new Promise(function (resolve, reject) {
        var transaction = database.transaction("texts", "readwrite", { durability: "strict" });
        transaction.oncomplete = resolve;
        transaction.onabort = function () { reject(transaction.error); };
        var texts = transaction.objectStore("texts");
        var request = texts.get(name);
        request.onsuccess = function () {
          var old = request.result || "";
          Rankwire.jobs[job].store = function (text) {
            if (text !== old) texts.put(text, name);
          };
          Rankwire.tell(job, Rankwire.TEXT, old);
          transaction.commit();
        };
      });
    },
  },

  RankwireListen: function (receiver) {
    Rankwire.receiver = receiver;
  },

  RankwireConnect: function (job, url, subprotocol) {
    var socket;
    Rankwire.jobs[job] = {
      send: function (text) { socket.send(text); },
      cancel: function () { if (socket) socket.close(); },
    };
    try {
      socket = new WebSocket(UTF8ToString(url), UTF8ToString(subprotocol));
    } catch (error) {
      // Such as ws:// from a secure page. An exception must not unwind through C#.
      Rankwire.tell(job, Rankwire.FAILED, String(error));
      return;
    }
    socket.onopen = function () { Rankwire.tell(job, Rankwire.OPENED, ""); };
    socket.onmessage = function (event) { Rankwire.tell(job, Rankwire.TEXT, String(event.data)); };
    socket.onclose = function (event) { Rankwire.tell(job, Rankwire.ENDED, event.reason); };
  },

  RankwireSend: function (job, text) {
    if (Rankwire.jobs[job]) Rankwire.jobs[job].send(UTF8ToString(text));
  },

  RankwireSchedule: function (job, delayMs) {
    var fire = function () { Rankwire.tell(job, Rankwire.ENDED, ""); };
    // A hidden tab holds timers back for up to a minute, so work that is due now does not use one.
    var timer = delayMs > 0 ? setTimeout(fire, delayMs) : void Promise.resolve().then(fire);
    Rankwire.jobs[job] = { cancel: function () { clearTimeout(timer); } };
  },

  RankwireUpdate: function (job, namePointer) {
    var name = UTF8ToString(namePointer);
    Rankwire.jobs[job] = {};
    Rankwire.database = Rankwire.database || Rankwire.openDatabase();
    Rankwire.database
      .then(function (database) { return Rankwire.replace(database, job, name); })
      .then(
        function () { Rankwire.tell(job, Rankwire.ENDED, ""); },
        function (error) {
          Rankwire.database = null; // browsers close databases, as when the site's data is cleared
          Rankwire.tell(job, Rankwire.FAILED, String(error));
        }
      );
  },

  RankwireStore: function (job, text) {
    Rankwire.jobs[job].store(UTF8ToString(text));
  },

  RankwireCancel: function (job) {
    var cancelled = Rankwire.jobs[job];
    delete Rankwire.jobs[job];
    if (cancelled) cancelled.cancel();
  },
};

autoAddDeps(RankwireLibrary, "$Rankwire");
mergeInto(LibraryManager.library, RankwireLibrary);
