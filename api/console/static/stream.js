// Follows server-sent events, and comes back by itself. EventSource gives up on a proxy's 502 and hides a 401.

const RETRY_MS = 1000;
const SILENCE_MS = 20000; // The server speaks every few seconds, so this much silence is a dead connection.

export class Stream {
  #current;

  constructor({ address, onEvent, onState }) {
    Object.assign(this, { address, onEvent, onState });
  }

  close() {
    this.#current?.abort();
    this.#current = null;
  }

  async open() {
    this.close();
    const attempt = (this.#current = new AbortController());
    const status = await this.#read(attempt).catch(() => null);
    if (attempt !== this.#current) return;
    this.onState({ 401: "signed-out", 404: "gone" }[status] ?? "reconnecting");
    if (status !== 401 && status !== 404) setTimeout(() => attempt === this.#current && this.open(), RETRY_MS);
  }

  async #read(attempt) {
    const watch = () => setTimeout(() => attempt.abort(), SILENCE_MS);
    let watchdog = watch();
    try {
      const response = await fetch(this.address(), { signal: attempt.signal });
      if (!response.ok) return response.status;
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      let unread = "";
      for (;;) {
        const { value, done } = await reader.read();
        if (done || attempt !== this.#current) return null;
        clearTimeout(watchdog);
        watchdog = watch();
        this.onState("live");
        const lines = (unread + value).split("\n");
        unread = lines.pop();
        for (const line of lines) if (line.startsWith("data: ")) this.onEvent(JSON.parse(line.slice(6)));
      }
    } finally {
      clearTimeout(watchdog);
    }
  }
}
