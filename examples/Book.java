// Books a customer in for two hours, with nothing but Java 11 or later. docs/api.md has the rules.
//
//   DOOR_API_KEY=KEY java Book.java https://doors.example.com order-1042 customer-7 store-17 front
import java.net.URI;
import java.net.http.*;
import java.time.*;

public class Book {
    public static void main(String[] args) throws Exception {
        Instant now = Instant.now();
        // In a real service, your JSON library writes this, and escapes the values.
        String body = String.format(
            "{\"customer\": \"%s\", \"gateway\": \"%s\", \"doors\": [\"%s\"], "
                + "\"starts_at\": \"%s\", \"ends_at\": \"%s\", \"pin\": true}",
            args[2], args[3], args[4], now, now.plus(Duration.ofHours(2)));

        // Send the same PUT again after a timeout, or with other times to move the booking. The PIN stays.
        HttpRequest request = HttpRequest.newBuilder(URI.create(args[0] + "/v1/bookings/" + args[1]))
            .version(HttpClient.Version.HTTP_1_1)
            .header("Authorization", "Bearer " + System.getenv("DOOR_API_KEY"))
            .header("Content-Type", "application/json")
            .timeout(Duration.ofSeconds(30))
            .PUT(HttpRequest.BodyPublishers.ofString(body))
            .build();
        HttpResponse<String> response = HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString());
        System.out.println(response.body()); // Give the customer its `pin` and its `link`.
        System.exit(response.statusCode() < 300 ? 0 : 1);
    }
}
