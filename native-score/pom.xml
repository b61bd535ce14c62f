<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.backdrift</groupId>
    <artifactId>backdrift-parent</artifactId>
    <version>0.2.0</version>
  </parent>

  <artifactId>backdrift-native-score</artifactId>
  <description>The C engine for row-wise networks, and the lowering of ONNX graphs to it</description>

  <properties>
    <engine.platforms>host</engine.platforms>
    <!-- Only CodedInputStream is used, so an application may bring any other version. -->
    <protobuf.version>4.37.1</protobuf.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.backdrift</groupId>
      <artifactId>backdrift-sampler</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>com.google.protobuf</groupId>
      <artifactId>protobuf-java</artifactId>
      <version>${protobuf.version}</version>
    </dependency>
    <dependency>
      <groupId>com.microsoft.onnxruntime</groupId>
      <artifactId>onnxruntime</artifactId>
      <version>${onnxruntime.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>tools.jackson.core</groupId>
      <artifactId>jackson-databind</artifactId>
      <version>${jackson.version}</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <resources>
      <resource>
        <directory>src/main/resources</directory>
      </resource>
      <resource>
        <directory>include</directory>
        <targetPath>META-INF/include</targetPath>
      </resource>
    </resources>
    <plugins>
      <plugin>
        <groupId>io.github.ascopes</groupId>
        <artifactId>protobuf-maven-plugin</artifactId>
        <version>5.1.14</version>
        <configuration>
          <protoc>${protobuf.version}</protoc>
          <ignoreProjectDependencies>true</ignoreProjectDependencies>
        </configuration>
        <executions>
          <execution>
            <goals>
              <goal>generate-test</goal>
            </goals>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <groupId>org.codehaus.mojo</groupId>
        <artifactId>exec-maven-plugin</artifactId>
        <executions>
          <execution>
            <id>build-engine-with-gcc-or-clang</id>
            <phase>generate-resources</phase>
            <goals>
              <goal>exec</goal>
            </goals>
            <configuration>
              <executable>sh</executable>
              <arguments>
                <argument>${project.basedir}/src/main/c/build.sh</argument>
                <argument>${project.build.outputDirectory}/dev/backdrift/nativescore/binding</argument>
                <argument>${project.build.directory}/engine</argument>
                <argument>${engine.platforms}</argument>
              </arguments>
            </configuration>
          </execution>
        </executions>
      </plugin>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <executions>
          <execution>
            <id>default-testCompile</id>
            <configuration>
              <useModulePath>false</useModulePath>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <!-- Engines for every platform, which takes clang and lld. -->
    <profile>
      <id>release</id>
      <properties>
        <engine.platforms>all</engine.platforms>
      </properties>
    </profile>
  </profiles>
</project>
