import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.jdbc.JdbcCatalog;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.ee10.servlet.ServletContextHandler;
import org.eclipse.jetty.ee10.servlet.ServletHolder;
import org.eclipse.jetty.server.Server;

/** Iceberg's own REST catalog on loopback. Arguments: port, SQLite file, warehouse. */
public class RestCatalog {
  public static void main(String[] args) throws Exception {
    var hadoop = new Configuration();
    // The usual one writes a .crc beside each file.
    hadoop.set("fs.file.impl", "org.apache.hadoop.fs.RawLocalFileSystem");
    var catalog = new JdbcCatalog();
    catalog.setConf(hadoop);
    catalog.initialize(
        "test",
        Map.of(
            "uri", "jdbc:sqlite:" + args[1],
            "warehouse", args[2],
            "io-impl", "org.apache.iceberg.hadoop.HadoopFileIO",
            "jdbc.schema-version", "V1",
            // SQLite takes one writer at a time.
            "clients", "1"));

    var context = new ServletContextHandler();
    var servlet = new RESTCatalogServlet(new RESTCatalogAdapter(catalog));
    context.addServlet(new ServletHolder(servlet), "/*");
    var server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])));
    server.setHandler(context);
    server.start();
    System.out.println("ready");

    System.in.transferTo(OutputStream.nullOutputStream());
    System.exit(0);
  }
}
