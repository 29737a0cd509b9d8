// Returns the entry points for one kernel's widgets, or nothing outside Jupyter. An output's script cannot
// use the page's kernel connection, so the first use opens another WebSocket.
function (kernelID) {
  const configElement = document.getElementById("jupyter-config-data");
  if (!configElement) return;
  const script = document.currentScript;
  const comms = (globalThis.decodelabComms ??= new Map());

  function subscribe(listeners, listener) {
    const id = Symbol();
    listeners.set(id, listener);
    return id;
  }

  function openComm() {
    const config = JSON.parse(configElement.textContent);
    const randomID = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
    const session = randomID();
    const commID = randomID();
    const base = new URL(config.wsUrl || config.baseUrl || "/", location.href);
    const url = new URL(`api/kernels/${encodeURIComponent(kernelID)}/channels?session_id=${session}`, base);
    if (config.token && url.host !== location.host) url.searchParams.set("token", config.token); // no cookie there
    const socket = new WebSocket(url.href.replace(/^http/, "ws"));
    const opened = new Promise((resolve) => socket.addEventListener("open", resolve));
    const listeners = new Map();
    const variables = new Map();

    async function post(type, content) {
      await opened;
      const date = new Date().toISOString();
      const header = { msg_id: randomID(), msg_type: type, session, username: "", version: "5.3", date };
      const message = { channel: "shell", header, parent_header: {}, metadata: {} };
      socket.send(JSON.stringify({ ...message, content: { comm_id: commID, ...content } }));
    }

    function newVariable(address) {
      const watchers = new Map();
      let current;
      const variable = {
        get: () => current,
        set: (value) => variable.assign(value) && comm.send(address, value),
        subscribe: (callback) => subscribe(watchers, callback),
        unsubscribe: (id) => watchers.delete(id),
        assign(value) {
          if (value === current) return false;
          current = value;
          watchers.forEach((watcher) => watcher(value));
          return true;
        },
      };
      comm.subscribe(address, (_, value) => variable.assign(value));
      return variable;
    }

    const comm = {
      // The kernel may have restarted since the last announcement.
      announce: () => post("comm_open", { target_name: "gonb_comm", data: {} }),
      send: (address, value) => post("comm_msg", { data: { address, value } }),
      subscribe: (address, callback) => subscribe(listeners, (to, value) => to === address && callback(to, value)),
      unsubscribe: (id) => listeners.delete(id),
      close() {
        socket.close();
        if (comms.get(kernelID) === comm) comms.delete(kernelID);
      },
      newSyncedVariable(address, value) {
        if (!variables.has(address)) variables.set(address, newVariable(address));
        variables.get(address).assign(value);
        post("comm_msg", { data: { address, value, binding: comm.bindingID } }); // Go waits for the initial value
        return variables.get(address);
      },
    };
    socket.addEventListener("close", comm.close);
    socket.addEventListener("message", (event) => {
      if (typeof event.data !== "string") return;
      const { header, content } = JSON.parse(event.data);
      if (header.msg_type !== "comm_msg" || content.comm_id !== commID) return;
      const { address, value, read_request: isRead } = content.data;
      if (address === "#heartbeat/ping") comm.send("#heartbeat/pong", true);
      else if (isRead) comm.send(address, variables.get(address)?.get() ?? "");
      else listeners.forEach((listener) => listener(address, value));
    });
    return comm;
  }

  // gonbui's scripts use the global gonb_comm, so it follows the notebook that the user is working in.
  function activate() {
    if (!comms.has(kernelID)) comms.set(kernelID, openComm());
    const comm = (globalThis.gonb_comm = comms.get(kernelID));
    comm.announce();
    const notebook = script?.closest(".jp-Notebook");
    if (notebook && !notebook.decodelabComm) {
      for (const type of ["pointerdown", "focusin"]) {
        notebook.addEventListener(type, () => (globalThis.gonb_comm = notebook.decodelabComm), true);
      }
    }
    if (notebook) notebook.decodelabComm = comm;
    return comm;
  }

  function bindWidget(bindingID, elementID, bind) {
    const element = document.getElementById(elementID);
    if (!element || element.decodelabBinding === bindingID) return;
    element.decodelabBinding = bindingID;
    const comm = activate();
    comm.bindingID = bindingID;
    try {
      bind();
    } finally {
      delete comm.bindingID;
    }
  }

  // Shows a form for a pending input request, unless the front end shows its own.
  function showPrompt(promptID, text, isPassword) {
    const hasNativePrompt = () => script.closest(".jp-OutputArea")?.querySelector(".jp-Stdin-input");
    setTimeout(() => {
      if (!script?.isConnected || hasNativePrompt()) return;
      const comm = activate();
      const address = `#prompt/${promptID}`;
      const form = Object.assign(document.createElement("label"), { className: "decodelab-prompt" });
      form.dataset.lmSuppressShortcuts = "true"; // JupyterLab binds Enter and most letters
      const input = Object.assign(document.createElement("input"), { type: isPassword ? "password" : "text" });
      form.append(text, " ", input);
      input.addEventListener("keydown", (event) => event.key === "Enter" && comm.send(address, input.value));
      comm.subscribe(address, (_, isPending) => (isPending && !hasNativePrompt() ? script.after(form) : form.remove()));
      comm.send(address, null);
    }, 1000);
  }

  return { activate, bindWidget, showPrompt };
}
