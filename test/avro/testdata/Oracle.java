import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import org.apache.avro.Conversions;
import org.apache.avro.NameValidator;
import org.apache.avro.Schema;
import org.apache.avro.SchemaCompatibility;
import org.apache.avro.data.TimeConversions;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.Encoder;
import org.apache.avro.io.EncoderFactory;

/** Answers each line of standard input with what Apache Avro makes of a writer, a reader and data. */
public class Oracle {
  static final ObjectMapper JSON = new ObjectMapper();
  static final GenericData PLAIN = new GenericData();
  static final GenericData LOGICAL = new GenericData();

  public static void main(String[] args) throws IOException {
    PLAIN.setFastReaderEnabled(false);
    LOGICAL.setFastReaderEnabled(false);
    LOGICAL.addLogicalTypeConversion(new Conversions.DecimalConversion());
    LOGICAL.addLogicalTypeConversion(new TimeConversions.DateConversion());
    LOGICAL.addLogicalTypeConversion(new TimeConversions.TimeMillisConversion());
    LOGICAL.addLogicalTypeConversion(new TimeConversions.TimeMicrosConversion());
    LOGICAL.addLogicalTypeConversion(new TimeConversions.TimestampMillisConversion());
    LOGICAL.addLogicalTypeConversion(new TimeConversions.TimestampMicrosConversion());
    var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = lines.readLine()) != null; ) {
      ObjectNode answer = JSON.createObjectNode();
      try {
        answer(JSON.readTree(line), answer);
      } catch (RuntimeException | StackOverflowError e) {
        answer.put("refused", e.toString());
      }
      System.out.write(JSON.writeValueAsBytes(answer));
      System.out.println();
    }
  }

  /** Parses texts in order; the last is the schema, and the others are its references. */
  static List<Schema> parse(JsonNode texts) {
    var parser = new Schema.Parser(NameValidator.STRICT_VALIDATOR);
    var schemas = new ArrayList<Schema>();
    texts.forEach(text -> schemas.add(parser.parse(text.asText())));
    return schemas;
  }

  @SuppressWarnings("deprecation")
  static void answer(JsonNode question, ObjectNode answer) {
    List<Schema> references = parse(question.get("writer"));
    Schema writer = references.remove(references.size() - 1);
    answer.put("canonical", writer.toString(references, false));
    answer.put("resolved", writer.toString());
    List<Schema> readers = parse(question.get("reader"));
    Schema reader = readers.get(readers.size() - 1);
    ArrayNode findings = answer.putArray("findings");
    try {
      for (var found : SchemaCompatibility.checkReaderWriterCompatibility(reader, writer).getResult().getIncompatibilities()) {
        findings.add(found.getType() + " " + found.getLocation() + " " + found.getMessage());
      }
    } catch (RuntimeException e) {
      findings.add(e.toString());
    }
    ArrayNode readings = answer.putArray("readings");
    question.path("data").forEach(datum -> read(HexFormat.of().parseHex(datum.asText()), reader, writer, readings.addObject()));
  }

  static void read(byte[] datum, Schema reader, Schema writer, ObjectNode reading) {
    try {
      var decoder = DecoderFactory.get().binaryDecoder(datum, null);
      Object written = new GenericDatumReader<>(writer, writer, PLAIN).read(null, decoder);
      if (decoder.isEnd()) {
        reading.put("written", json(writer, written));
      }
      reading.put("read", json(reader, decode(PLAIN, reader, writer, datum)));
      reading.put("meant", String.valueOf(decode(LOGICAL, writer, writer, datum)));
      reading.put("understood", String.valueOf(decode(LOGICAL, reader, writer, datum)));
    } catch (IOException | RuntimeException | StackOverflowError e) {
      reading.put("error", e.toString());
    }
  }

  static Object decode(GenericData model, Schema reader, Schema writer, byte[] datum) throws IOException {
    return new GenericDatumReader<>(writer, reader, model).read(null, DecoderFactory.get().binaryDecoder(datum, null));
  }

  static String json(Schema schema, Object value) throws IOException {
    var out = new ByteArrayOutputStream();
    Encoder encoder = EncoderFactory.get().jsonEncoder(schema, out);
    new GenericDatumWriter<>(schema, PLAIN).write(value, encoder);
    encoder.flush();
    return out.toString(StandardCharsets.UTF_8);
  }
}
