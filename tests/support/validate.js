// Prints the errors that Khronos's validator finds in some glTF files, as JSON.
const fs = require("fs");
const path = require("path");
const validator = require(process.env.FOLLOWRIG_VALIDATOR);

async function errors(file) {
  const report = await validator.validateBytes(new Uint8Array(fs.readFileSync(file)), {
    maxIssues: 0,
    externalResourceFunction: async (uri) =>
      new Uint8Array(fs.readFileSync(path.resolve(path.dirname(file), decodeURIComponent(uri)))),
  });
  return report.issues.messages
    .filter((issue) => issue.severity === 0)
    .map((issue) => `${path.basename(file)}: ${issue.code} at ${issue.pointer}`);
}

Promise.all(process.argv.slice(2).map(errors)).then((all) => console.log(JSON.stringify(all.flat())));
