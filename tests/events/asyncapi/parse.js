// Prints, as JSON, what the official parser makes of the AsyncAPI document at the given path.
import { Parser, fromFile } from "@asyncapi/parser";

const { document, diagnostics } = await fromFile(new Parser(), process.argv[2]).parse();
const problems = diagnostics.filter((d) => d.severity <= 1).map((d) => d.message);
const types = document?.allMessages().all().map((m) => m.payload().properties().type.const());
console.log(JSON.stringify({ problems, types }));
