// A real OpenID provider. Its arguments: its port, Headwater's address, and a file of people.
import { readFileSync } from "node:fs";
import Provider from "oidc-provider";

const [port, headwater, people] = process.argv.slice(1);
new Provider(`http://127.0.0.1:${port}`, {
  clients: [
    {
      client_id: "headwater",
      client_secret: "hush",
      redirect_uris: [`${headwater}/sign-in/sso/return/`],
    },
  ],
  claims: { email: ["email", "email_verified"], profile: ["preferred_username", "groups"] },
  pkce: { required: () => true },
  findAccount: (_, sub) => ({
    accountId: sub,
    claims: () => ({ sub, ...JSON.parse(readFileSync(people))[sub] }),
  }),
}).listen(Number(port), "127.0.0.1");
