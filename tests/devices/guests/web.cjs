// Runs without elmedge: web.cjs FOLDER NAME... prints each graph's outputs on onnxruntime-web.
const fs = require("fs");
const ort = require("onnxruntime-web");

async function main(folder, ...names) {
  ort.env.wasm.numThreads = 1;
  const answers = {};
  for (const name of names) {
    const { type, features } = JSON.parse(fs.readFileSync(`${folder}/${name}.json`));
    const values = (type === "float64" ? Float64Array : Float32Array).from(features.flat(2), (x) => x ?? NaN);
    const session = await ort.InferenceSession.create(fs.readFileSync(`${folder}/${name}.onnx`));
    const shape = [features, features[0], features[0][0]].filter(Array.isArray).map((axis) => axis.length);
    const outputs = await session.run({ features: new ort.Tensor(type, values, shape) });
    answers[name] = Object.fromEntries(Object.entries(outputs).map(([port, t]) => [port, Array.from(t.data, Number)]));
  }
  console.log(JSON.stringify(answers));
}

main(...process.argv.slice(2));
