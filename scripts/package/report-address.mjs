// Loaded before a server that prints nothing, to tell the parent process where it listens.
import { Server } from "node:http";

const { listen } = Server.prototype;

Server.prototype.listen = function (...args) {
  this.once("listening", () => process.send(this.address()));
  return listen.apply(this, args);
};
