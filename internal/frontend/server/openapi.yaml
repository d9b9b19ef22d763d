openapi: 3.1.0
info:
  title: dalang
  version: "1"
  description: >-
    Runs plans as jobs. A server with a token wants it with every request but /healthz.
    Any route may answer 401 for a wrong token, and 403 for a request that another site's page could have made,
    or, without a token, for one of another user than the server's.
  license: {name: Apache 2.0, identifier: Apache-2.0}
security: [{}, {bearer: []}, {basic: []}]
paths:
  /v1/jobs:
    post:
      operationId: submit
      summary: Queue a job
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Plan"}
            example:
              operators: [{op: sql, sql: "SELECT $1 + 1 AS n", values: [41]}, {op: collect, inputs: [0]}]
      responses:
        "202": {$ref: "#/components/responses/Status"}
        "400": {$ref: "#/components/responses/Error", description: The plan is malformed, or has over 2000 operators}
        "413": {$ref: "#/components/responses/Error", description: The request is over the server's limit}
        "415": {$ref: "#/components/responses/Error", description: The content type is not application/json}
        "429": {$ref: "#/components/responses/Error", description: The queue is full}
        "503": {$ref: "#/components/responses/Error", description: The server is shutting down}
    get:
      operationId: list
      summary: List the jobs that have not ended and the last 200 that have, the latest first
      responses:
        "200":
          description: The jobs
          content:
            application/json:
              schema:
                type: object
                properties:
                  jobs: {type: array, items: {$ref: "#/components/schemas/Status"}}
  /v1/jobs/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: status
      summary: Tell a job's state and progress
      responses:
        "200": {$ref: "#/components/responses/Status"}
        "404": {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}/results:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: results
      summary: Stream what the plan collects, until the job ends
      description: >-
        It can be read once, and closing it early cancels the job. The job runs at most 1 MiB ahead of the reader,
        and is cancelled if it has waited 10 minutes for one. The elements are whole only if the final status is succeeded.
      responses:
        "200":
          description: The elements, and last the job's status
          content:
            application/x-ndjson:
              schema:
                description: One line. Outputs are numbered from 0, in the order of the collect operators.
                type: object
                properties:
                  output: {type: integer}
                  elements: {type: array}
                  confirm: {type: boolean, description: The job waits for a POST to confirm}
                  status: {$ref: "#/components/schemas/Status"}
            application/octet-stream:
              schema: {description: "Frames, as docs/server.md lays them out, if the plan asked for them"}
        "404": {$ref: "#/components/responses/Error"}
        "409": {$ref: "#/components/responses/Error", description: They have been read}
  /v1/jobs/{id}/report:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: report
      summary: Show a job's plan, with its figures so far
      parameters:
        - {name: format, in: query, schema: {enum: [json, text, html, mermaid, dot], default: json}}
      responses:
        "200":
          description: The report. As JSON it has the fields of the Go type Report.
          content: {application/json: {}, text/plain: {}, text/html: {}}
        "400": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
        "409": {$ref: "#/components/responses/Error", description: The job has not been planned}
  /v1/jobs/{id}/cancel:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: cancel
      summary: Stop a job, unless it has ended or is committing
      responses:
        "202": {$ref: "#/components/responses/Status"}
        "404": {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}/confirm:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: confirm
      summary: Answer a line or a frame by which a job asks whether its reader has dealt with all the elements, before it moves a Kafka group on
      responses:
        "202": {$ref: "#/components/responses/Status"}
        "404": {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}/verdict:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: verdict
      summary: Answer a frame that has a sample of a Python function's calls
      parameters:
        - {name: last, in: query, schema: {type: boolean}, description: Asks for no more samples}
      requestBody:
        content: {application/json: {schema: {description: "What the worker gets, in the Python package's own form"}}}
      responses:
        "202": {$ref: "#/components/responses/Status"}
        "400": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
  /v1/jobs/{id}/input:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: input
      summary: Answer a frame that asks for a piece of a from_client table
      parameters:
        - {name: request, in: query, required: true, schema: {type: integer}, description: The number in that frame}
      requestBody:
        content: {application/octet-stream: {schema: {description: "An Arrow stream, or nothing after the last piece"}}}
      responses:
        "202": {$ref: "#/components/responses/Status"}
        "400": {$ref: "#/components/responses/Error"}
        "404": {$ref: "#/components/responses/Error"}
  /v1/scripts:
    post:
      operationId: split
      summary: Cut a SQL script into statements, and run nothing
      description: >-
        Run each as a plan whose op is write_statement if its kind is writing, and otherwise statement and a collect.
        A definition is only explained, with its own storedViews. If that succeeds, they go with all later plans.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                sql: {type: string}
                values: {type: array, items: {$ref: "#/components/schemas/Value"}}
                storedViews: {type: object, additionalProperties: {type: string}}
      responses:
        "200":
          description: The statements
          content:
            application/json:
              schema:
                type: object
                properties:
                  statements:
                    type: array
                    items:
                      type: object
                      properties:
                        sql: {type: string}
                        line: {type: integer}
                        kind: {enum: [reading, writing, definition]}
                        explains: {type: boolean, description: "It starts with EXPLAIN, which is for the client to heed"}
                        analyzes: {type: boolean}
                        storedViews: {type: object, additionalProperties: {type: string}}
        "400": {$ref: "#/components/responses/Error", description: The script has a mistake}
        default: {$ref: "#/components/responses/Error", description: "413, 415, 429 or 503, as for submit"}
  /v1/positions:
    post:
      operationId: positions
      summary: Tell how far the named jobs that write a target have come, after resetting one if that is asked
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [url]
              properties:
                url: {type: string}
                format: {type: string}
                options: {type: object, additionalProperties: {$ref: "#/components/schemas/Value"}}
                reset: {type: string, description: The job whose position and state are to be removed}
      responses:
        "200":
          description: The positions, each with the fields of Go's Position
          content:
            application/json:
              schema:
                type: object
                properties:
                  positions: {type: array, items: {type: object}}
        "400": {$ref: "#/components/responses/Error", description: "The target cannot be read, or has no such job"}
        default: {$ref: "#/components/responses/Error", description: "413, 415, 429 or 503, as for submit"}
  /v1/caches/{name}:
    delete:
      operationId: forget
      summary: Let a cache be freed, as it is anyway 12 hours after its last use
      parameters: [{name: name, in: path, required: true, schema: {type: string}}]
      responses:
        "204": {description: No plan will find it}
  /v1/openapi.yaml:
    get:
      operationId: describe
      summary: Return this file
      responses:
        "200": {description: This file, content: {text/yaml: {}}}
  /wayang-api-json/submit-plan/json:
    post:
      operationId: submitWayang
      summary: Run a plan of Apache Wayang's JSON protocol, and answer when it has ended
      requestBody:
        required: true
        content: {application/json: {schema: {type: object}}}
      responses:
        "200": {description: "Success, or for a plan without a sink List(…) of its elements", content: {text/plain: {}}}
        "400": {description: Why the plan was refused or the job failed, content: {text/plain: {}}}
        default: {description: "413, 415, 429 or 503, as for submit", content: {text/plain: {}}}
  /healthz:
    get:
      operationId: health
      summary: Tell whether the server takes jobs
      security: []
      responses:
        "200": {description: It does, content: {text/plain: {}}}
        "503": {description: "It is shutting down, its queue is full, or every slot waits for a client that does not read", content: {text/plain: {}}}
  /metrics:
    get:
      operationId: metrics
      summary: Return metrics in Prometheus's text format
      responses:
        "200": {description: The metrics, content: {text/plain: {}}}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    basic: {type: http, scheme: basic, description: The token is the password of any user}
  parameters:
    id: {name: id, in: path, required: true, schema: {type: string}}
  responses:
    Status:
      description: The job
      content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
    Error:
      description: What is wrong
      content: {application/json: {schema: {type: object, required: [error], properties: {error: {type: string}}}}}
  schemas:
    Status:
      type: object
      required: [id, state, submitted, seconds, rows, readBytes, spilledBytes]
      properties:
        id: {type: string}
        name: {type: string}
        state: {enum: [queued, running, succeeded, failed, cancelled]}
        error: {type: string}
        submitted: {type: string, format: date-time}
        seconds: {type: number, description: How long it has run}
        platforms: {type: array, items: {type: string}}
        activity: {type: string, description: What a running job has done last}
        waits: {type: boolean, description: It waits for its client to read}
        rows: {type: integer, description: "What its sources have given, or the engines that read them"}
        readBytes: {type: integer}
        spilledBytes: {type: integer}
        position: {type: object, description: "That of a named job, with the fields of Go's Position"}
        warnings: {type: array, items: {type: string}}
    Plan:
      type: object
      required: [operators]
      additionalProperties: false
      properties:
        name: {type: string}
        platforms: {type: array, items: {type: string}, description: Limits the job to these of the server's}
        explain: {type: boolean, description: "Makes only the report, and with frames the columns of each table that is collected"}
        looks: {type: boolean, description: "The job fails rather than use up a source, such as a pipe"}
        preliminary: {type: boolean, description: "The job only fills a cache for another. A Kafka group moves on when that one commits"}
        frames: {type: boolean, description: Asks for results in the form that the Python package reads}
        compares: {type: boolean, description: "With frames, asks for samples of the calls of Python functions. The job waits up to 5 seconds for a verdict"}
        python:
          type: object
          description: The process that pickled the functions
          additionalProperties: false
          properties:
            version: {type: string, examples: ["3.12"]}
            executable: {type: string}
            path: {type: array, items: {type: string}, description: "sys.path, for workers with the same executable"}
            folder: {type: string, description: "The workers' working folder, where it exists"}
            modules:
              type: object
              description: Source that workers may import, by module name
              additionalProperties:
                type: object
                properties:
                  source: {type: string}
                  file: {type: string}
                  path: {type: [array, "null"], items: {type: string}, description: Set for a package}
            classes: {type: object, additionalProperties: {$ref: "#/components/schemas/Pickle"}, description: Those of __main__}
            state: {$ref: "#/components/schemas/Pickle", description: "The variables and settings that the functions can reach, in the Python package's own form"}
            localState: {$ref: "#/components/schemas/Pickle", description: "Changes to the environment, which only the server's own workers get"}
        operators: {type: array, maxItems: 2000, items: {$ref: "#/components/schemas/Operator"}}
    Operator:
      type: object
      required: [op]
      additionalProperties: false
      properties:
        op:
          description: >-
            Most are the Python method of that name, with its functions in the order of its arguments.
            map_groups has the group's function first. A loop is a loop_state of the first input, its body, and a repeat of the state
            and the next state, or a repeat_until of those and the probe. train and score take name and options, and pass a model as JSON text.
            to_text and wayang_pair format elements. A plan has at least one collect or write.
          enum:
            [aggregate_by_key, cache, cartesian, co_group, collect, connected_components, count, distinct, filter, flat_map, from_arrow,
             from_client, from_pickles, group_all, group_by_key, hint, intersect, join, left_join, limit, loop_state, map, map_batches, map_groups,
             map_partitions, page_rank, read, reduce, reduce_by_key, reduce_pairs, repartition, repeat, repeat_until, sample,
             sample_fraction, score, select, sort, sql, statement, to_table, to_text, train, union, wayang_pair, where, write,
             write_statement, zip_with_id]
        inputs: {type: array, items: {type: integer}, description: "Positions of earlier operators, from 0"}
        at: {type: string, description: "Where the call is, for errors and reports"}
        method: {type: string, description: What errors call the operator}
        rows: {type: integer, description: "Those of from_client, whose n counts its pieces. Both are 0 for a stream"}
        signature: {type: string, description: Stands for the functions in the history of runs}
        functions: {type: array, items: {$ref: "#/components/schemas/Pickle"}}
        broadcasts:
          type: array
          items:
            type: object
            additionalProperties: false
            properties:
              name: {type: string}
              input: {type: integer}
              at: {type: string}
              function: {$ref: "#/components/schemas/Pickle"}
        url: {type: string, description: "For read and write. With the format table, DATABASE.TABLE, and with iceberg, CATALOG.NAMESPACE.TABLE or a metadata file"}
        format: {enum: [csv, json, jsonl, parquet, arrow, avro, xlsx, delta, iceberg, kafka, text, object, table], description: "By default, that of the file's ending"}
        mode: {enum: [create, overwrite, append, upsert, replace_partitions], default: create}
        key: {type: array, items: {type: string}, description: "The columns by which upsert finds a row. By default, the primary key"}
        latestBy: {type: array, items: {type: string}, description: "Of rows with one key, upsert takes that with the greatest values in these"}
        where: {type: string, description: "With overwrite, the condition of the rows to replace. It takes values"}
        newColumns: {type: boolean, description: Lets a write add columns and widen them}
        job: {type: string, description: Names a write that reads only what is new since its last run}
        follows: {type: boolean, description: Has that job go on until it is cancelled}
        batchRows: {type: integer, description: About the most rows that a follower takes from a source in one batch}
        every: {type: number, description: The least seconds between the batches of a follower that has caught up}
        whole: {type: boolean, description: Has a named job read this source whole in each batch}
        cursor: {type: string, description: The column by which a named job follows a database's table}
        options: {type: object, additionalProperties: {$ref: "#/components/schemas/Value"}, description: "Those of a format, a trainer or page_rank"}
        data: {type: string, contentEncoding: base64, description: "An Arrow stream for from_arrow, one with the schema for from_client, to_table and map_batches, or the parts of from_pickles"}
        sql: {type: string, description: "The query of sql, the condition of where, or a statement that starts in line n of its script"}
        storedViews: {type: object, additionalProperties: {type: string}, description: Those that /v1/scripts has last given}
        views: {type: array, items: {type: string}, description: The names of a query's inputs}
        columns: {type: array, items: {type: string}, description: "The expressions of select, or the columns of a database's table"}
        values: {type: array, items: {$ref: "#/components/schemas/Value"}, description: "Those of $1, $2 and so on"}
        definitions:
          type: array
          description: For sql, where and select, how the text calls each of the functions
          items:
            type: object
            required: [name, result]
            properties:
              name: {type: string}
              result: {type: string, contentEncoding: base64, description: An Arrow stream whose one column has the result's type}
              batches: {type: boolean, description: It takes and returns Arrow arrays}
              takesNone: {type: boolean, description: It is called for NULL too}
        name: {type: string, description: "That of a trainer, of a score, of a cache that later plans may share, or in a hint of its input"}
        n: {type: integer}
        fraction: {type: number}
        seed: {type: integer, minimum: 0}
        call: {type: integer, description: "A number that is the same for this call in every plan, so that its counters count once after preliminary jobs"}
        seeds: {type: string, description: "What seeds the global random generators of Python functions: a name for the operator, and then seeds, with spaces between them"}
        descending: {type: boolean}
        stream: {type: boolean, description: "Says that the reader of a collect may stop early, so that a Kafka group moves on only once it has confirmed"}
        platforms: {type: array, items: {type: string}, description: "In a hint, pins its input"}
        selectivity: {type: array, items: {type: number}, minItems: 2, maxItems: 2}
        confidence: {type: number, minimum: 0, maximum: 1}
        seconds: {type: number, description: "In a hint, the cost of an element"}
    Pickle: {type: string, contentEncoding: base64, description: "A cloudpickle. Empty text is the identity function."}
    Value:
      description: "A JSON scalar or list, or an object whose one field, timestamp, time, interval, decimal, float, uuid, json or bytes (in base64), holds the value as text"
