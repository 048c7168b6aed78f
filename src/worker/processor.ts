import { performance } from 'node:perf_hooks';
import pLimit from 'p-limit';
import { Charset } from '../base/charset.js';
import { PenstockError } from '../base/errors.js';
import {
  CHUNK_MODULE_MS,
  CHUNK_OUTPUT_BYTES,
  isRecordError,
  KEPT_BUFFER_BYTES,
  MAX_RECORD_BYTES,
  tooLarge,
} from '../base/record-limits.js';
import { seekCommand } from '../base/partition.js';
import type { Fingerprint } from '../kafka/batches/chunk.js';
import { batchSize } from '../kafka/batches/layout.js';
import { ByteWriter } from '../base/bytes/byte-writer.js';
import type { ChunkInput, ChunkOutput, Keep, Processor } from './contract.js';
import type { Decoder } from '../formats/decoder.js';
import type { HeldRows } from '../formats/encoder.js';
import { readingOf, writingOf } from '../formats/settings.js';
import { fingerprintOf } from './fingerprint.js';
import { CallQueue } from './modules/call-queue.js';
import { loadModule, type LoadedModule } from './modules/load.js';
import { openFormats } from './open-formats.js';
import { Outputs } from './outputs.js';
import type { RecordPlan } from './plan.js';
import { compileProgram, type Program } from './program.js';
import { Row } from './row.js';
import { InputRecord } from './input-record.js';
import { Chain } from './steps/chain.js';
import { inPlace, type Step } from './steps/step.js';

const QUICK_MS = 0.1;
const UNTIMED_RECORDS = 7;

/** Present only when a record has to wait, for a module or a schema. */
type Wait = Promise<void> | undefined;

/** What a processor does with the modules that it loads. */
interface Role {
  stepOf(module: LoadedModule, index: number): Step;
  /** Set for a scout, which drops every row after so many steps. */
  stepCount?: number;
  calls?: CallQueue;
}

export async function createProcessor(plan: RecordPlan): Promise<Processor> {
  const { transforms } = plan.records;
  const at = transforms.findIndex(({ concurrency = 1 }) => concurrency > 1);
  if (at < 0) return openProcessor(plan, { stepOf: ({ step }) => step });

  const calls = new CallQueue(transforms[at]!.concurrency!);
  const processor = await openProcessor(plan, {
    stepOf: (module, index) => (index === at ? calls.taker(module) : module.step),
    calls,
  });
  // It has no deadline of its own, since the processor tells it when to stop.
  const scout = await openProcessor(
    { ...plan, runsUserCode: false },
    { stepOf: (module) => calls.starter(module), stepCount: at + 1 },
  );
  const oneAtATime = pLimit(1);
  return {
    process: (chunk, keep) =>
      oneAtATime(() => calls.run(scout, chunk, () => processor.process(chunk, keep))),
  };
}

async function openProcessor(plan: RecordPlan, role: Role): Promise<Processor> {
  const { records, output, modules, baseDir } = plan;
  const input = new InputRecord();
  const { json } = input;
  const { decoder, unpacker, encoder, edits, aroundModule, changeOf } = await openFormats(
    plan,
    json,
  );
  input.unpacker = unpacker;
  const context = { json, reading: readingOf(records), aroundModule, baseDir };
  const program = await compileProgram(
    plan,
    json,
    async (index) => role.stepOf(await loadModule(modules[index]!, context), index),
    changeOf,
  );
  if (role.stepCount) program.steps.splice(role.stepCount, Infinity, () => undefined);
  const { registry } = context.reading;
  if (registry && program.readsKey) {
    input.framedKey = new (await import('./framed-key.js')).FramedKey(registry);
  }
  if (edits) program.steps.unshift(inPlace(edits));
  const isGzip = output.compression === 'gzip' && !writingOf(output).grouping;
  const outputs = new Outputs(program, encoder, isGzip ? output.compressionLevel : undefined);
  // Rows that no step changes can go into columns straight from their bytes.
  const isUnchanged =
    !edits && !unpacker && records.transforms.every(({ filter }) => filter !== undefined);
  const isDirect = isUnchanged && program.namesRead && !context.reading.isRaw;
  return new ChunkProcessor(
    input,
    decoder,
    program,
    outputs,
    plan,
    isDirect ? encoder.held : undefined,
    role.calls,
  );
}

class ChunkProcessor implements Processor {
  private readonly row: Row;
  private readonly chain: Chain;
  private readonly hasSteps: boolean;
  /** The output is a Kafka record again, whose untouched value keeps a registry's header. */
  private readonly copiesValues: boolean;
  private readonly findsJson: boolean;
  private readonly charset: Charset | undefined;
  /** Nothing but the encoder reads a record, so many can be taken at once. */
  private readonly takesWindows: boolean;
  private readonly readsProjection: boolean;
  /** One batch may take very long, or give very much output. */
  private readonly mayExpand: boolean;
  /** Buffers are reused, so a chunk waits for the one before it. */
  private readonly oneAtATime = pLimit(1);
  /** The offset of the last record that was taken, or -1. */
  private taken = -1;
  private deadline = 0;
  private clockedAt = 0.5;
  /** How many records may still be taken with no look at the clock. */
  private untimed = 0;
  /** Time or room ran out before the reader's current record. */
  private isCutShort = false;

  constructor(
    private readonly input: InputRecord,
    private readonly decoder: Decoder | undefined,
    private readonly program: Program,
    private readonly outputs: Outputs,
    private readonly plan: RecordPlan,
    /** Set if the encoder may take values from their bytes. */
    private readonly columns: HeldRows | undefined,
    private readonly calls: CallQueue | undefined,
  ) {
    const { steps, router } = program;
    const { records, output, messages } = plan;
    this.row = new Row(input);
    this.chain = new Chain(steps);
    this.hasSteps = steps.length > 0;
    const decodes = !!(decoder ?? input.unpacker);
    if (decodes) input.decoded = new ByteWriter();
    const { isRaw, wraps, charset } = readingOf(records);
    this.charset = charset === undefined ? undefined : new Charset(charset);
    const { keepsRecord = false, isValue = false, hasHeader = false } = writingOf(output);
    const isJson = !isRaw && !decodes && !wraps;
    const readsFields = this.hasSteps || typeof records.time === 'object' || router.readsRows;
    this.copiesValues = keepsRecord || (!!messages && isValue);
    this.mayExpand = readsFields || decodes || hasHeader;
    this.findsJson = isJson && (readsFields || !this.copiesValues);
    this.readsProjection = !!columns && program.namesRead!.size > 0;
    if (this.readsProjection) columns!.project(program.namesRead!);
    const isCopied = !decodes && !this.findsJson && !writingOf(output).grouping;
    this.takesWindows = !this.hasSteps && !charset && (columns ? !this.readsProjection : isCopied);
  }

  process(chunk: ChunkInput, keep: Keep): Promise<ChunkOutput> {
    return this.oneAtATime(() => this.processChunk(chunk, keep));
  }

  private async processChunk(chunk: ChunkInput, keep: Keep): Promise<ChunkOutput> {
    const { input, outputs } = this;
    const { reader } = input;
    const { topic, partition, now, progress, bytes, from, until } = chunk;
    Object.assign(input, { topic, partition, now, progress });
    outputs.begin(chunk);
    reader.open(bytes, chunk.aborted);
    this.taken = -1;
    this.clockedAt = performance.now();
    this.deadline = this.clockedAt + CHUNK_MODULE_MS;
    this.untimed = 0;
    this.isCutShort = false;

    let batchStart = 0;
    let takenBatchStart = 0;
    let to = from;
    while ((outputs.byteLength() < CHUNK_OUTPUT_BYTES || this.owesCalls()) && reader.nextBatch()) {
      const takenBefore = this.taken;
      for (let wait = this.readBatch(chunk); wait; wait = this.readBatch(chunk)) await wait;
      if (this.taken !== takenBefore) takenBatchStart = batchStart;
      to = this.isCutShort ? reader.offset : Math.max(from, Math.min(reader.batchEnd, until));
      if (this.isCutShort || reader.batchEnd >= until) break;
      batchStart = reader.position;
    }

    // What lies past `until` is not wanted, now or later.
    const consumedBytes = to >= until ? bytes.length : batchStart;
    const last = this.lastFingerprint(bytes, takenBatchStart);
    input.json.trim();
    this.chain.trim();
    reader.close();
    const output = outputs.finish(keep);
    const fields = this.program.watch.report().concat(output.fields ?? []);
    return { consumedBytes, to, ...output, fields, ...(last && { last }) };
  }

  private lastFingerprint(bytes: Buffer, batchStart: number): Fingerprint | undefined {
    const { reader } = this.input;
    if (this.taken < 0) return undefined;
    const isInHand =
      reader.offset === this.taken && reader.position === batchStart + batchSize(bytes, batchStart);
    if (!isInHand) {
      reader.open(bytes.subarray(batchStart));
      reader.nextBatch();
      while (reader.nextRecord() && reader.offset < this.taken);
    }
    return fingerprintOf(reader);
  }

  /** Takes the rest of the batch, or stops at a record that has to wait. */
  private readBatch(chunk: ChunkInput): Wait {
    const { reader } = this.input;
    const { from, until, poisoned } = chunk;
    const expectedOffset = chunk.expected?.offset ?? -1;
    const areUntouched = this.takesWindows && poisoned.length === 0;
    while (reader.nextRecord()) {
      if (areUntouched && reader.index === 0 && this.takeWindow(chunk, expectedOffset)) continue;
      const { offset } = reader;
      if (offset === expectedOffset) this.checkExpected(chunk);
      if (offset < from || offset >= until) continue;
      if (this.mayExpand && this.taken >= 0 && offset > this.taken && this.isSpent()) {
        this.isCutShort = true;
        break;
      }
      chunk.progress[1] = this.taken = offset;
      this.input.place = this.outputs.counts.read++;
      this.input.advance();
      if (poisoned.length > 0 && this.isPoisoned(chunk)) continue;
      try {
        const wait = this.take();
        if (!wait) continue;
        this.untimed = 0;
        return wait.catch(this.fail);
      } catch (error) {
        this.fail(error);
      }
    }
    return undefined;
  }

  /** Takes the reader's window, or its start, if every record in it is wanted and they are alike. */
  private takeWindow({ from, until }: ChunkInput, expectedOffset: number): boolean {
    const { reader } = this.input;
    const { window } = reader;
    const first = window.offset(0);
    const last = window.offset(window.count - 1);
    if (first < from || last >= until) return false;
    if (expectedOffset >= first && expectedOffset <= last) return false;
    if (this.mayExpand && this.isSpent()) return false;
    const count = this.outputs.writeWindow(window, this.decoder);
    if (count === 0) return false;
    reader.moveTo(count - 1);
    this.taken = reader.offset;
    this.outputs.counts.read += count;
    return true;
  }

  private isSpent(): boolean {
    const isOver =
      this.outputs.byteLength() >= CHUNK_OUTPUT_BYTES ||
      (this.plan.runsUserCode && (this.calls?.isClosed || (--this.untimed < 0 && this.isLate())));
    return isOver && !this.owesCalls();
  }

  /** A chunk that should end goes on for the calls that were started, or they would be made twice. */
  private owesCalls(): boolean {
    const { calls, outputs } = this;
    return !!calls?.close(outputs.counts.read) && outputs.byteLength() < MAX_RECORD_BYTES;
  }

  /** Reading the clock costs a thirtieth of a quick record, so a run of those goes unclocked. */
  private isLate(): boolean {
    const now = performance.now();
    this.untimed = now - this.clockedAt < QUICK_MS ? UNTIMED_RECORDS : 0;
    this.clockedAt = now;
    return now > this.deadline;
  }

  private take(): Wait {
    const { input, charset } = this;
    const row = this.row.load();
    if (this.outputs.skips(row)) return undefined;
    if (input.isTooLarge()) throw tooLarge();
    const wait = input.framedKey?.read(input.key());
    if (wait) return wait.then(this.takeAgain);
    if (charset) {
      input.transcode(charset);
      row.load();
    }
    if (this.input.unpacker) return this.unpack();
    if (row.form === 'tombstone') return this.transform();
    if (this.columns && this.fillColumns(this.columns)) return undefined;
    if (this.decoder) return this.decode();
    if (this.findsJson && this.input.findJson()) {
      if (this.input.documents > 0) return this.transformEach();
      if (!this.copiesValues) row.narrow();
    }
    return this.transform();
  }

  /** Returns false, with nothing done, for a record that needs the general way or is a dead letter. */
  private fillColumns(columns: HeldRows): boolean {
    const { row, input, chain, decoder, outputs } = this;
    if (this.readsProjection) {
      const projection = columns.preview(row, decoder);
      if (!projection) return false;
      input.project(projection);
    }
    try {
      if (this.hasSteps) void chain.run(row);
      const isKept = !this.hasSteps || chain.rows.count > 0;
      if (isKept && outputs.fill(row, decoder)) return true;
      // Only a value that has been read is known to be one record.
      if (!isKept && this.readsProjection) {
        columns.rollBack();
        outputs.counts.dropped++;
        return true;
      }
    } catch (error) {
      if (!isRecordError(error)) throw error;
    }
    columns.rollBack();
    input.rewind();
    return false;
  }

  private async transformEach(): Promise<void> {
    const { input, row, chain, outputs } = this;
    input.isDecoded = true;
    for (let index = 0; index < input.documents; index++) {
      input.select(index);
      const wait = chain.run(row.load().narrow());
      if (wait) await wait;
      outputs.hold(chain.rows);
    }
    outputs.release(row.offset);
  }

  // Functions that a promise may call are made once, so that no path needs a closure of its own.

  private readonly takeAgain = (): Wait => this.take();

  private readonly decode = (): Wait => {
    const { input, row } = this;
    const decoded = input.decoded!;
    decoded.reset(KEPT_BUFFER_BYTES);
    const result = this.decoder!.decode(row.bytes, row.start, row.end, decoded);
    if (result instanceof Promise) return result.then(this.decode);
    if (result === 'skip') {
      this.outputs.counts.dropped++;
      return undefined;
    }
    input.schema = result;
    return this.transform();
  };

  private readonly unpack = (): Wait => {
    const { input, row } = this;
    const { counts } = this.outputs;
    // Its delete came just before it.
    if (row.form === 'tombstone') return void counts.tombstones++;
    const count = input.unpacker!.unpack(row);
    if (typeof count !== 'number') return count.then(this.unpack);
    if (count === 0) return void counts.dropped++;
    input.schema = input.unpacker!.schema;
    if (count === 1) return this.transform();
    input.documents = count;
    return this.transformEach();
  };

  private transform(): Wait {
    this.input.isDecoded = true;
    if (!this.hasSteps) return void this.outputs.write(this.row);
    const wait = this.chain.run(this.row);
    return wait ? wait.then(this.writeRows) : void this.writeRows();
  }

  private readonly writeRows = (): void => this.outputs.writeAll(this.chain.rows);

  /** Makes a dead letter of the record if the error is the record's, and else fails the chunk. */
  private readonly fail = (error: unknown): void => {
    if (!isRecordError(error)) throw error;
    this.outputs.deadLetter(this.row, error);
  };

  private isPoisoned({ poisoned }: ChunkInput): boolean {
    const poison = poisoned.find(({ offset }) => offset === this.taken);
    if (poison) this.outputs.deadLetter(this.row, poison);
    return poison !== undefined;
  }

  private checkExpected({ topic, partition, expected }: ChunkInput): void {
    const { offset, hash } = fingerprintOf(this.input.reader);
    if (hash === expected?.hash) return;
    throw new PenstockError(
      'kafka.record-differs',
      `The record at offset ${offset} of ${topic}/${partition} is not the one that was stored ` +
        'from there: the topic was created again, or its log was cut back. Choose where to go on ' +
        `with ${seekCommand({ topic, partition }, '<offset|earliest>')}`,
    );
  }
}
