import { once } from "node:events";
import http from "node:http";
import http2 from "node:http2";
import net from "node:net";
import type { Writable } from "node:stream";

export type HttpRequest = http.IncomingMessage | http2.Http2ServerRequest;
export type HttpResponse = Writable & { writeHead(status: number, headers: http.OutgoingHttpHeaders): unknown };

/** Serves HTTP/1.1 and cleartext HTTP/2 on one loopback port, because the AWS SDK's default is the latter. */
export async function listen(onRequest: (request: HttpRequest, response: HttpResponse) => void) {
  const http1Server = http.createServer({ keepAliveTimeout: 0 }, onRequest);
  const http2Server = http2.createServer({ maxSessionMemory: 200 }, onRequest);
  const sockets = new Set<net.Socket>();
  const server = net.createServer({ noDelay: true }, (socket) => {
    sockets.add(socket);
    socket.on("close", () => sockets.delete(socket)).on("error", () => socket.destroy());
    socket.once("readable", () => {
      const head: Buffer | null = socket.read();
      if (!head) return socket.destroy();
      socket.unshift(head);
      (head.toString("latin1", 0, 3) === "PRI" ? http2Server : http1Server).emit("connection", socket);
    });
  });
  await once(server.listen({ host: "127.0.0.1", port: 0, backlog: 4096 }), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as net.AddressInfo).port}`,
    async close(): Promise<void> {
      for (const socket of sockets) socket.destroy();
      await new Promise((closed) => server.close(closed));
    },
  };
}
